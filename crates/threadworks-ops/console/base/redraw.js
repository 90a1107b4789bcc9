// Whatever changes the page's data calls `redraw`, and the whole page is rendered from that data again.

let draw = () => {};
let pending = null;

export function onRedraw(callback) {
  draw = callback;
}

// Calls that come together share one rendering. The promise resolves once that is done.
export function redraw() {
  pending ??= Promise.resolve().then(() => {
    pending = null;
    draw();
  });
  return pending;
}

// Scrolls as little as it takes to show the element, with its label and remarks if it is a field.
export async function redrawAndReveal(id) {
  await redraw();
  const element = document.getElementById(id);
  (element?.closest(".field") ?? element)?.scrollIntoView({ block: "nearest" });
  return element;
}

export async function redrawAndFocus(id) {
  (await redrawAndReveal(id))?.focus({ preventScroll: true });
}
