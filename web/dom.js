// Builds and updates elements. Text only ever becomes a text node, never markup.

/** @typedef {Node | string | false | null} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child[]} children */
function toNodes(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(child) : child;
  });
}

/**
 * @param {string} selector a tag with its classes, as "p.note"
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...toNodes(children));
  return made;
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (
    !(shown instanceof Element && wanted instanceof Element) ||
    shown.tagName !== wanted.tagName
  ) {
    shown.parentNode?.replaceChild(wanted, shown);
    return;
  }
  for (const name of shown.getAttributeNames())
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  show(shown, ...wanted.childNodes);
}

/**
 * Gives `parent` these children. It touches only what differs, so that focus, selection and
 * scrolling outlast each second's update.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const wanted = toNodes(children);
  const shown = [...parent.childNodes];
  wanted.forEach((node, at) => (shown[at] ? update(shown[at], node) : parent.append(node)));
  for (const extra of shown.slice(wanted.length)) extra.remove();
}
