// @ts-check
// What the browser keeps for the page. It may forbid that, and a value then lasts only as long as the page.

/**
 * @param {() => Storage} storage Even naming a forbidden storage throws, so this is a function.
 * @param {string} key
 */
export function storedText(storage, key) {
  return {
    read() {
      try {
        return storage().getItem(key);
      } catch {
        return null;
      }
    },

    /** @param {string | null} text Null removes it. */
    write(text) {
      try {
        if (text === null) storage().removeItem(key);
        else storage().setItem(key, text);
      } catch {
        // The caller still has it in memory.
      }
    },
  };
}
