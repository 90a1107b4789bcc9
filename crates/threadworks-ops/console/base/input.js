// @ts-check
// The page changes under the user's hands. These rules keep that from misdirecting the keyboard or a click.

/**
 * When the element that has the focus leaves a card, the closest one that was around it takes the focus. If the whole
 * card goes, the browser's own rule is the better one: Tab goes on from where that was.
 */
export function keepFocusNearby() {
  /** @type {HTMLElement[]} The element that has the focus, or had it before a dialog, and then its ancestors. */
  let path = [];
  /** @param {Event} event */
  const isInDialog = ({ target }) => target instanceof Element && target.closest("dialog") !== null;

  addEventListener("pointerdown", (event) => {
    if (!isInDialog(event) && event.target !== document.activeElement) path = [];
  });
  addEventListener("focusin", (event) => {
    if (!isInDialog(event)) path = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  const observer = new MutationObserver(() => {
    const heir = path.find((element) => element.isConnected && element.closest(".card"));
    if (!heir || heir === path[0] || document.activeElement !== document.body) return;
    if (!heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  });
  observer.observe(document.body, { childList: true, subtree: true });
}

/** The second click of a double click counts only on the element that got the first, not on its replacement. */
export function ignoreStrayClicks() {
  /** @type {EventTarget | null} */
  let firstTarget = null;
  let isStray = false;

  /** @param {MouseEvent} event */
  const press = (event) => {
    if (event.detail <= 1) firstTarget = event.target;
    isStray = event.target !== firstTarget;
    if (isStray) event.preventDefault();
  };
  /** @param {MouseEvent} event */
  const click = (event) => {
    // A click by the keyboard has no count.
    if (!isStray || event.detail === 0) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("mousedown", press, { capture: true });
  addEventListener("click", click, { capture: true });
}
