// Light or dark. It follows the system until someone chooses.

import { storedText } from "../base/storage.js";

const stored = storedText(() => localStorage, "threadworks-theme");
const { dataset } = document.documentElement;

export function restoreTheme() {
  const theme = stored.read();
  if (theme === "light" || theme === "dark") dataset.theme = theme;
}

export function switchTheme() {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  stored.write(dataset.theme);
}
