const PYTHON_WORDS =
  "and as assert async await break case class continue def del elif else except finally for from " +
  "global if import in is lambda match nonlocal not or pass raise return try while with yield " +
  "None True False null true false";
const CUDA_WORDS =
  "alignas asm auto bool break case char class const constexpr continue default do double else " +
  "enum extern false float for if inline int long namespace nullptr return short size_t sizeof " +
  "static struct switch template true typedef typename unsigned using void volatile while " +
  "__global__ __device__ __host__ __shared__ __constant__ __managed__ __restrict__ " +
  "__forceinline__ threadIdx blockIdx blockDim gridDim";
const QUOTED = /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/.source;

function tokens(comment, string, keyword) {
  const kinds = { comment, string, number: "\\b\\d[\\w.]*", keyword, call: "\\b\\w+(?=\\(|<<<)" };
  const groups = Object.entries(kinds).map(([kind, pattern]) => `(?<${kind}>${pattern})`);
  return new RegExp(groups.join("|"), "g");
}

const anyOf = (words) => `\\b(?:${words.replaceAll(" ", "|")})\\b`;
// Python's tokens cover JSON's.
const PYTHON = tokens("#.*", `"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|${QUOTED}`, anyOf(PYTHON_WORDS));
const CUDA = tokens(/\/\/.*|\/\*[^]*?(?:\*\/|$)/.source, QUOTED, `#\\w+|${anyOf(CUDA_WORDS)}`);
const INDENT = "    ";
const LONGEST_COLOURED = 150_000; // Past this, colouring would slow typing down.
const REPORT_AFTER_MS = 600;

function coloured(text, language) {
  const nodes = document.createDocumentFragment();
  let done = 0;
  for (const match of text.matchAll(language)) {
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
  const draftKey = `kernelforge-${data.key}`;
  const language = /\.(cuh?|cc|cpp|h|hpp)$/i.test(data.name) ? CUDA : PYTHON;

  function followScroll() {
    colours.style.transform = `translate(${-area.scrollLeft}px, ${-area.scrollTop}px)`;
    numbers.style.transform = `translateY(${-area.scrollTop}px)`;
  }

  function draw() {
    const fits = area.classList.toggle("coloured", area.value.length <= LONGEST_COLOURED);
    colours.replaceChildren(fits ? coloured(area.value, language) : "");
    numbers.textContent = area.value.split("\n").map((_, index) => index + 1).join("\n");
    followScroll();
    keepDraft();
  }

  function keepDraft() {
    try {
      const draft = { revision: state.revision, text: area.value, context: state.context };
      sessionStorage.setItem(draftKey, JSON.stringify(draft));
    } catch {
      sessionStorage.removeItem(draftKey); // Too large to keep; an older draft would mislead.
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
    const kept = JSON.parse(sessionStorage.getItem(draftKey));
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
