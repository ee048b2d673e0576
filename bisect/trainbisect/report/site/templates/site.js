// Optional: without it a point's title is the browser's own tooltip, and a command is selected by a click.
const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);
document.addEventListener("pointerover", ({ target }) => {
  tip.hidden = !target.matches(".point");
  if (tip.hidden) return;
  const title = target.querySelector("title");
  if (title) {
    target.dataset.tip = title.textContent;
    title.remove();
  }
  tip.textContent = target.dataset.tip;
  tip.style.left = "0";
  const point = target.getBoundingClientRect();
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${scrollX + Math.max(8, Math.min(point.left - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${scrollY + point.bottom + 8}px`;
});
for (const box of navigator.clipboard ? document.querySelectorAll(".command") : []) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.onclick = () =>
    navigator.clipboard.writeText(box.firstElementChild.textContent).then(
      () => (button.textContent = "Copied"),
      () => getSelection().selectAllChildren(box.firstElementChild),
    );
  box.append(button);
}
