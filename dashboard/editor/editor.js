const KEYWORDS =
  "and as assert async await break case class continue def del elif else except finally for from " +
  "global if import in is lambda match nonlocal not or pass raise return try while with yield " +
  "None True False null true false";
// Python's tokens, which cover JSON's.
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/.source,
    /(?<string>"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)/.source,
    /(?<number>\b\d[\w.]*)/.source,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    /(?<call>\b\w+(?=\())/.source,
  ].join("|"),
  "g",
);
const INDENT = "    ";
const LONGEST_COLOURED = 150_000; // Past this, colouring would slow typing down.
const REPORT_AFTER_MS = 600;
const DRAFT_KEY = "kernelforge-draft";

function coloured(text) {
  const nodes = document.createDocumentFragment();
  let done = 0;
  for (const match of text.matchAll(TOKEN)) {
    const span = document.createElement("span");
    span.className = Object.keys(match.groups).find((kind) => match.groups[kind] !== undefined);
    span.textContent = match[0];
    nodes.append(text.slice(done, match.index), span);
    done = match.index + match[0].length;
  }
  nodes.append(text.slice(done));
  return nodes;
}

// Unlike setting the value, this keeps the browser's undo history.
function insert(text) {
  document.execCommand("insertText", false, text);
}

function lineStart(area) {
  return area.value.slice(0, area.selectionStart).lastIndexOf("\n") + 1;
}

function indent(area, outward) {
  if (!outward && area.selectionStart === area.selectionEnd) return insert(INDENT);
  const start = lineStart(area);
  const caretOnly = area.selectionStart === area.selectionEnd;
  const lines = area.value.slice(start, area.selectionEnd);
  const moved = outward ? lines.replace(/^( {1,4}|\t)/gm, "") : lines.replace(/^(?=.)/gm, INDENT);
  if (moved === lines) return;
  area.selectionStart = start;
  insert(moved);
  if (!caretOnly) area.selectionStart = start;
}

function breakLine(area) {
  const line = area.value.slice(lineStart(area), area.selectionStart);
  insert("\n" + line.match(/^\s*/)[0] + (/[:([{]\s*$/.test(line) ? INDENT : ""));
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export default function ({ parentElement, data, setStateValue }) {
  const area = parentElement.querySelector("textarea");
  const colours = parentElement.querySelector(".colours");
  const numbers = parentElement.querySelector(".gutter pre");
  const state = (area.state ??= {});

  function followScroll() {
    colours.style.transform = `translate(${-area.scrollLeft}px, ${-area.scrollTop}px)`;
    numbers.style.transform = `translateY(${-area.scrollTop}px)`;
  }

  function draw() {
    const fits = area.classList.toggle("coloured", area.value.length <= LONGEST_COLOURED);
    colours.replaceChildren(fits ? coloured(area.value) : "");
    numbers.textContent = area.value.split("\n").map((_, index) => index + 1).join("\n");
    followScroll();
    keepDraft();
  }

  function keepDraft() {
    try {
      const draft = { revision: state.revision, text: area.value, context: state.context };
      sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
    } catch {
      sessionStorage.removeItem(DRAFT_KEY); // Too large to keep; an older draft would mislead.
    }
  }

  function report() {
    clearTimeout(state.timer);
    if (area.value === state.reported) return;
    state.reported = area.value;
    keepDraft();
    setStateValue("edit", { revision: state.revision, text: area.value, restored: state.restored });
  }

  window.onpagehide = keepDraft;
  area.onscroll = followScroll;
  area.onblur = report; // Comes before the click that caused it, so Evaluate sees this text.
  area.oninput = () => {
    cancelAnimationFrame(state.frame);
    state.frame = requestAnimationFrame(draw);
    clearTimeout(state.timer);
    state.timer = setTimeout(report, REPORT_AFTER_MS);
  };
  area.onkeydown = (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") area.blur(); // Tab indents, so the keyboard needs another way out.
    else if (event.key === "Tab") indent(area, event.shiftKey);
    else if (event.key === "Enter") breakLine(area);
    else return;
    event.preventDefault();
  };

  // Right after a reload, the server's context is not yet the restored one.
  const context = JSON.stringify(data.context);
  if (context !== state.contextFromServer) state.context = data.context;
  state.contextFromServer = context;

  if (state.revision !== data.revision) {
    const kept = JSON.parse(sessionStorage.getItem(DRAFT_KEY));
    area.value = data.text;
    Object.assign(state, { revision: data.revision, reported: area.value, restored: undefined });
    state.context = data.context;
    if (kept && [0, kept.revision].includes(data.revision)) area.value = kept.text;
    if (kept && data.revision === 0 && JSON.stringify(kept.context) !== context) {
      Object.assign(state, { context: kept.context, restored: kept.context, reported: undefined });
    }
    area.scrollTo(0, 0);
    draw();
    report();
  }
  keepDraft();
  if (data.downloads > state.downloads) save(data.name, area.value);
  state.downloads = data.downloads;
}
