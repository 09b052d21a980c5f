/** Over plain HTTP, on another machine than this one, a page has no navigator.clipboard. */
export async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
  document.addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error();
}
