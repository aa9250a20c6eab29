const REPORT_AFTER_MS = 400;
const HEAT_LEVELS = [0.02, 0.1, 0.25, 0.5];
const MARGIN_BELOW = 12;

function modeOf(name) {
  return `ace/mode/${/\.py$/i.test(name) ? "python" : /\.json$/i.test(name) ? "json" : "c_cpp"}`;
}

function isDark(node) {
  const [red, green, blue] = getComputedStyle(node).backgroundColor.match(/[\d.]+/g);
  return +red + +green + +blue < 384;
}

// The server holds the draft. Each change made here gets a revision that begins with this editor's name.
class Editor {
  files = []; // Each has a `name` and Ace's `session`.
  name = Math.random().toString(36).slice(2);
  changes = 0;

  constructor(root, key) {
    Object.assign(this, { root, backup: `kernelforge-${key}` });
    this.ace = window.ace.edit(this.part("text"), {
      showPrintMargin: false,
      textInputAriaLabel: "Kernel code",
      enableKeyboardAccessibility: true,
    });
    this.ace.on("blur", () => this.report()); // It comes before the click that caused it.
    this.ace.commands.addCommand({
      name: "submit",
      bindKey: { win: "Ctrl-Enter", mac: "Command-Enter|Ctrl-Enter" },
      exec: () => (this.report(), this.streamlit.setTriggerValue("submit", true)),
    });
    this.part("add").onclick = () => this.addFile();
    this.part("save").onclick = () => saveText(this.shown.name, this.ace.getValue(), "text/plain");
    this.part("vim").onclick = () => this.useVim(localStorage.kernelforgeVim !== "true");
    this.part("wide").onclick = () => (this.part("wide").ariaPressed = root.classList.toggle("is-wide"));
    this.useVim(localStorage.kernelforgeVim === "true");
    new ResizeObserver(() => this.ace.resize()).observe(this.part("text"));
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  useVim(isOn) {
    this.part("vim").ariaPressed = localStorage.kernelforgeVim = isOn;
    this.ace.setOption("enableKeyboardAccessibility", !isOn); // It leaves the editor on Escape.
    this.ace.setKeyboardHandler(isOn ? "ace/keyboard/vim" : null);
  }

  update(streamlit) {
    const { data } = (this.streamlit = streamlit);
    const isEcho = this.revision?.startsWith(this.name) && data.revision.startsWith(this.name);
    if (data.revision !== this.base && !isEcho) this.take(data);
    if (data.revision === this.revision && !this.isDirty) {
      if (data.isSaved) localStorage.removeItem(this.backup);
      if (data.entry !== this.main.name) this.rename(this.main, data.entry);
      this.showJudgement(data);
    }
    this.ace.setTheme(isDark(this.root) ? "ace/theme/github_dark" : "ace/theme/github_light_default");
    this.fitWindow();
  }

  // A text from elsewhere. What was typed on top of it, but never saved, comes back after a reload.
  take(data) {
    const kept = this.main ? null : JSON.parse(localStorage.getItem(this.backup));
    const isNewer = kept && (kept.base === data.revision || data.revision.startsWith(kept.name));
    const { entry, files } = isNewer ? kept : data;
    this.files = files.map(([name, text]) => this.newFile(name, text));
    this.main = this.files.find((file) => file.name === entry);
    this.files = [...new Set([this.main, ...this.files])];
    Object.assign(this, { base: data.revision, revision: data.revision, isDirty: Boolean(isNewer) });
    this.open(this.main);
    this.report();
  }

  newFile(name, text) {
    const session = window.ace.createEditSession(text);
    session.setOptions({ useWorker: false, mode: modeOf(name), newLineMode: "unix", tabSize: 4 });
    session.on("change", () => this.changed());
    return { name, session, undoMarks: [] };
  }

  get state() {
    const files = this.files.map((file) => [file.name, file.session.getValue()]);
    return { entry: this.main.name, files, base: this.base, name: this.name };
  }

  changed() {
    this.isDirty = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.report(), REPORT_AFTER_MS);
  }

  keepBackup() {
    try {
      localStorage.setItem(this.backup, JSON.stringify(this.state));
    } catch {
      localStorage.removeItem(this.backup); // Too large to keep; an older text would mislead.
    }
  }

  report() {
    if (!this.isDirty) return;
    this.keepBackup();
    Object.assign(this, { isDirty: false, revision: `${this.name} ${++this.changes}` });
    this.streamlit.setStateValue("edit", { ...this.state, revision: this.revision });
  }

  open(file) {
    this.shown = file;
    this.ace.setSession(file.session);
    this.part("tabs").replaceChildren(...this.files.map((each) => this.tabFor(each)));
  }

  tabFor(file) {
    const title = file === this.shown ? "Click to rename it" : "";
    const tab = element("button", { role: "tab", ariaSelected: file === this.shown, title }, file.name);
    tab.onclick = () => (file === this.shown ? this.askForName(file, tab) : this.open(file));
    if (file === this.main || file !== this.shown) return tab;
    const remove = element("button", { ariaLabel: `Remove ${file.name}`, ariaSelected: true }, "×");
    remove.onclick = () => {
      this.files = this.files.filter((each) => each !== file);
      this.open(this.main);
      this.changed();
    };
    return element("span", { style: "display: flex" }, tab, remove);
  }

  askForName(file, tab) {
    const input = element("input", { value: file.name, ariaLabel: "File name" });
    const isFree = (name) => this.files.every((each) => each === file || each.name !== name);
    const isPlain = (name) => name.split("/").every((part) => !/^\.{0,2}$/.test(part));
    input.oninput = () => {
      const name = input.value.trim();
      input.setCustomValidity(isFree(name) && isPlain(name) ? "" : "Give it a plain name of its own");
    };
    input.onkeydown = ({ key }) => {
      if (key === "Escape") input.value = file.name;
      if (key === "Escape" || (key === "Enter" && input.reportValidity())) this.ace.focus();
    };
    input.onblur = () => {
      input.onblur = null;
      const name = input.validity.valid ? input.value.trim() : file.name;
      this.isDirty ||= name !== file.name;
      this.rename(file, name);
      this.report();
    };
    tab.replaceWith(input);
    input.select();
  }

  rename(file, name) {
    file.name = name;
    file.session.setMode(modeOf(name));
    this.open(this.shown);
  }

  addFile() {
    const suffix = /\.cu$/i.test(this.main.name) ? "cuh" : "py";
    let number = this.files.length;
    while (this.files.some((file) => file.name === `file${number}.${suffix}`)) number++;
    this.files.push(this.newFile(`file${number}.${suffix}`, ""));
    this.open(this.files.at(-1));
    this.isDirty = true;
    this.askForName(this.shown, this.part("tabs").querySelector('[role="tab"][aria-selected="true"]'));
  }

  goTo([name, line]) {
    this.open(this.files.find((file) => file.name === name) ?? this.shown);
    this.ace.gotoLine(line, 0);
    this.ace.scrollToLine(line - 1, true);
    this.ace.focus();
  }

  showJudgement({ errors, judgement, revision }) {
    const drawn = JSON.stringify([errors, judgement, revision]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const found = (judgement?.marks ?? []).map((mark) => ({ ...mark, isStale: judgement.isStale }));
    for (const file of this.files) this.markLines(file, [...(errors ?? []), ...found], judgement?.heat ?? []);
    const rows = (marks) => marks.map((mark) => this.rowFor(mark));
    const idle = errors ? "Ctrl+Enter runs it. Ctrl+F finds, Ctrl+H replaces, Ctrl+/ comments." : "Compiling…";
    this.part("problems").replaceChildren(
      ...rows(errors ?? []),
      judgement ? briefOf(judgement) : element("p", { className: "is-stale" }, idle),
      ...rows(found),
    );
  }

  rowFor({ severity, message, places, isStale }) {
    const links = places.map((place) => {
      const where = this.files.length > 1 ? `${place[0]}:${place[1]}` : `line ${place[1]}`;
      return element("button", { onclick: (event) => (event.stopPropagation(), this.goTo(place)) }, where);
    });
    const row = element("p", { className: isStale ? "is-stale" : "" }, ...links, message.replace(/^line \d+ /, ""));
    row.dataset.severity = severity;
    row.onclick = () => places.length && this.goTo(places[0]);
    return row;
  }

  markLines({ name, session, undoMarks }, marks, heat) {
    undoMarks.splice(0).forEach((undo) => undo());
    const [annotations, coloured] = [[], new Set()];
    for (const { severity, message, places, isStale } of marks) {
      for (const [, line] of places.filter(([file]) => file === name)) {
        if (!isStale) annotations.push({ row: line - 1, type: severity, text: message });
        if (coloured.has(line)) continue; // The gravest come first.
        coloured.add(line);
        const looks = `marked marked-${isStale ? "stale" : severity}`;
        const marker = session.addMarker(new window.ace.Range(line - 1, 0, line - 1, 1), looks, "fullLine");
        undoMarks.push(() => session.removeMarker(marker));
      }
    }
    session.setAnnotations(annotations);
    for (const [, line, share] of heat.filter(([file]) => file === name)) {
      const looks = `heat-${HEAT_LEVELS.filter((least) => share >= least).length}`;
      session.addGutterDecoration(line - 1, looks);
      undoMarks.push(() => session.removeGutterDecoration(line - 1, looks));
    }
  }

  fitWindow() {
    const scrolled = this.root.closest('[data-testid="stMain"]')?.scrollTop ?? 0;
    const top = this.root.parentElement.getBoundingClientRect().top + scrolled;
    this.root.style.height = `calc(100vh - ${Math.min(top, 300) + MARGIN_BELOW}px)`;
  }
}

function briefOf({ title, status, message, isStale }) {
  const warning = isStale ? [element("mark", {}, "Out of date")] : [];
  const verdict = element("b", {}, `${title}: ${status}. `);
  return element("p", { className: "brief", title: message }, ...warning, verdict, message);
}

export default function (streamlit) {
  const root = streamlit.parentElement.querySelector(".code-editor");
  root.latest = streamlit;
  loadLibrary(`${streamlit.data.library}/ace.js`).then((isLoaded) => {
    if (!isLoaded || !root.isConnected) return;
    window.ace.config.set("basePath", streamlit.data.library);
    root.editor ??= new Editor(root, root.latest.data.key);
    root.editor.update(root.latest);
    window.onpagehide = () => root.editor.isDirty && root.editor.keepBackup();
    // Another tab may have changed the draft meanwhile.
    window.onfocus = () => root.isConnected && root.latest.setTriggerValue("focus", true);
  });
}
