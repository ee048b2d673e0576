// The pages work without this script. It adds the filter and the buttons that copy a command.
function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

// The address holds the state of a page, so that a view can be shared. An empty value drops its key.
function keepInAddress(values) {
  const address = new URL(location);
  for (const [key, value] of Object.entries(values)) value ? address.searchParams.set(key, value) : address.searchParams.delete(key);
  history.replaceState(null, "", address);
}
const inAddress = (key) => new URLSearchParams(location.search).get(key);

for (const box of navigator.clipboard ? document.querySelectorAll(".command") : []) {
  const button = make("button", {}, "Copy");
  const copied = () => {
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  const select = () => getSelection().selectAllChildren(box.firstElementChild);
  button.onclick = () => navigator.clipboard.writeText(box.firstElementChild.textContent).then(copied, select);
  box.append(button);
}

// An item is shown if it has every word, and a group if any of its items is.
for (const box of document.querySelectorAll(".filter")) {
  const [input, count] = [box.querySelector("input"), box.querySelector("output")];
  const words = (item) => `${item.dataset.item} ${(item.querySelector("figcaption") ?? item).textContent}`.toLowerCase();
  const items = [...document.querySelectorAll("[data-item]")].map((item) => [item, words(item)]);
  const groups = [...document.querySelectorAll("[data-group]:not([data-item])")].map((group) => [group, group.open]);
  const apply = () => {
    const wanted = input.value.toLowerCase().split(/\s+/).filter((word) => word && word !== "·");
    for (const [item, text] of items) item.hidden = !wanted.every((word) => text.includes(word));
    for (const [group, wasOpen] of groups) {
      group.hidden = wanted.length > 0 && !group.querySelector("[data-item]:not([hidden])");
      if (wasOpen === false) group.open = wanted.length > 0;
    }
    const query = wanted.length ? `?${new URLSearchParams({ q: input.value })}` : "";
    count.textContent = wanted.length ? `${items.filter(([item]) => !item.hidden).length} of ${items.length} on this page` : "";
    for (const link of document.querySelectorAll(".pages a")) link.search = query;
  };
  input.value = inAddress("q") ?? "";
  input.oninput = () => {
    apply();
    keepInAddress({ q: input.value.trim() && input.value });
  };
  if (input.value) apply();
  box.hidden = false;
}
