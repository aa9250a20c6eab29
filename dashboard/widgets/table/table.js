// Somebody who has moved the pointer this recently is aiming at a row.
const AIMING_MS = 2000;

function makeRow(tag, texts, columns) {
  const row = document.createElement("tr");
  texts.forEach((textContent, place) => {
    const className = columns[place][1] ? "numeric" : "";
    row.append(Object.assign(document.createElement(tag), { textContent, className }));
  });
  return row;
}

export default function ({ parentElement, data, setTriggerValue }) {
  const table = parentElement.querySelector("table");
  const [body] = table.tBodies;

  function markOpened(id) {
    for (const row of body.rows) row.ariaCurrent = row.dataset.id === String(id);
  }

  function draw() {
    clearTimeout(table.timer);
    const wait = (table.aimedAt ?? -Infinity) + AIMING_MS - performance.now();
    if (wait > 0) {
      table.timer = setTimeout(draw, wait);
      return;
    }
    const focused = body.querySelector(":focus")?.dataset.id;
    table.tHead.replaceChildren(makeRow("th", data.columns.map(([name]) => name), data.columns));
    body.replaceChildren(
      ...data.rows.map(([id, cells]) => {
        const row = makeRow("td", cells, data.columns);
        row.dataset.id = id;
        row.tabIndex = 0;
        row.onclick = () => {
          markOpened(id);
          setTriggerValue("clicked", id);
        };
        row.onkeydown = (event) => event.key === "Enter" && row.click();
        return row;
      }),
    );
    body.querySelector(`[data-id="${focused}"]`)?.focus({ preventScroll: true });
    markOpened(data.opened);
  }

  table.onpointermove = table.onpointerdown = () => (table.aimedAt = performance.now());
  table.onpointerleave = () => {
    delete table.aimedAt;
    draw();
  };
  draw();
}
