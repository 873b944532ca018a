// What the other scripts share. Users' text only ever enters the page as a text node or an attribute's value.

const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(child => child !== null && child !== undefined));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A label, with places at which a narrow column may wrap it.
const breakable = label => label.split(/(?<=[+(=_:/])/).flatMap(piece => [piece, html("wbr")]);

// The methods that the address hides, by label.
const hidden = new Set();
