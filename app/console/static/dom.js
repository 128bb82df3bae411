// Building elements. A string only ever becomes a text node, so users' names and labels cannot be markup.

/** `h("a.button", {href}, "Text")`. Attributes named on… are listeners, and null or false is left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      Object.assign(element.style, value); // The policy forbids the attribute.
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(isPresent)) element.append(child);
  return element;
}

/** Tell a screen reader of something that has no place on the page. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

const isPresent = (value) => value != null && value !== false;
