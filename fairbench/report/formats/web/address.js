// The page's state is its address, and nothing else. So Back works, and a view can be sent as a link.
// A control calls choose(). The page's own show() then draws everything from the address.

function address() {
  const text = location.hash.slice(1);
  return new URLSearchParams(text && !text.includes("=") ? { at: text } : text);
}

// A value may be a list, or null for the default. Typing passes "replaceState", so that each key is not a step Back.
function choose(changes, step = "pushState") {
  const next = address();
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const one of [value ?? []].flat()) next.append(name, one);
  }
  history[step](null, "", `#${next}`);
  show();
}

for (const event of ["popstate", "pageshow"]) addEventListener(event, () => show());
