// Building elements. Strings only ever become text nodes, so names from outside cannot become markup.

export const byId = id => document.getElementById(id);

// element('a.item', {href}, 'text', child). Properties with a dash, and list, are attributes.
export function element(description, properties, ...children) {
  const [tag, ...classes] = description.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties || {})) {
    if (name.includes('-') || name === 'list') node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(child => child || child === 0));
  return node;
}

export function colorKey(color) {
  const key = element('span.key');
  key.style.background = color;
  return key;
}

// Leaves the old children, with their focus and hover, if `description` is as it was.
export function renew(parent, description, makeChildren) {
  const text = JSON.stringify(description);
  if (parent.shownDescription === text) return;
  parent.shownDescription = text;
  parent.replaceChildren(...makeChildren().filter(Boolean));
}

export const themeColor = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Browsers may refuse storage, and the page works without it.
export function preference(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(name, value);
    return localStorage.getItem(name);
  } catch (error) {
    return value;
  }
}
