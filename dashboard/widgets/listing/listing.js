function makeRow(textContent, lines, pick) {
  const row = Object.assign(document.createElement("div"), { textContent, lines, className: "row" });
  if (lines.length) {
    row.classList.add("linked");
    row.onclick = () => pick(lines[0], row.parentElement);
  }
  return row;
}

function scrollTo(pane, row) {
  if (row) pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
}

export default function ({ parentElement, data }) {
  const source = parentElement.querySelector(".source");
  const code = parentElement.querySelector(".code");
  if (code.identity === data.identity) return;
  code.identity = data.identity;

  function pick(line, clickedPane) {
    for (const pane of [source, code]) {
      for (const row of pane.children) row.ariaCurrent = row.lines.includes(line);
      if (pane !== clickedPane) scrollTo(pane, pane.querySelector('[aria-current="true"]'));
    }
  }

  const withCode = new Set(data.code.flatMap(([, lines]) => lines));
  source.replaceChildren(
    ...data.source.map(([line, text]) => {
      const row = makeRow(text, withCode.has(line) ? [line] : [], pick);
      row.dataset.line = line;
      if (withCode.has(line)) row.tabIndex = 0;
      row.onkeydown = (event) => event.key === "Enter" && row.click();
      return row;
    }),
  );
  code.replaceChildren(...data.code.map(([text, lines]) => makeRow(text, lines, pick)));
  code.scrollTop = 0;
  scrollTo(source, source.querySelector(".linked"));
}
