// The one template of all figures. Its colours follow the page's theme, light or dark.
function template(chart) {
  const theme = (name) => getComputedStyle(chart).getPropertyValue(`--st-${name}`);
  const text = theme("text-color");
  const axis = { automargin: true, gridcolor: "rgba(138, 148, 160, 0.25)", zeroline: false };
  return {
    layout: {
      font: { family: theme("font"), size: 17, color: text },
      paper_bgcolor: "rgba(0, 0, 0, 0)",
      plot_bgcolor: "rgba(0, 0, 0, 0)",
      margin: { l: 10, r: 10, t: 36, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      modebar: { bgcolor: "rgba(0, 0, 0, 0)", color: "#8A94A0", activecolor: text },
      xaxis: axis,
      yaxis: { ...axis, title: { standoff: 12 }, ticksuffix: " " },
    },
  };
}

const BELOW_MS = 350;

// No button that would send the chart to another host.
const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  doubleClick: "autosize",
};

// Plotly times clicks as it handles them, so it misses a double click on a busy machine, and one
// that closely follows a drag. The browser's own count holds.
function zoomOutOnDoubleClick({ currentTarget: chart, target, detail }) {
  if (detail !== 2 || !target.matches(".drag")) return;
  const zoomed = Object.entries(chart.layout).filter(([, axis]) => axis?.autorange === false && !axis.fixedrange);
  if (zoomed.length) window.Plotly.relayout(chart, Object.fromEntries(zoomed.map(([name]) => [`${name}.autorange`, true])));
}

export default function ({ parentElement, data, setTriggerValue }) {
  const chart = parentElement.querySelector(".live-chart");
  if (!data.drawing) {
    chart?.remove();
    return void setTimeout(loadLibrary, BELOW_MS, data.library);
  }
  chart.ariaLabel = data.description;
  chart.draw = async () => {
    if (!(await loadLibrary(data.library)) || chart.dragging || !chart.isConnected) return;
    const { Plotly } = window;
    const looks = template(chart);
    const drawn = data.drawing + JSON.stringify(looks);
    if (drawn !== chart.drawn) {
      const figure = JSON.parse(data.drawing);
      chart.drawn = drawn;
      await Plotly.react(chart, figure.data, { ...figure.layout, template: looks, uirevision: "keep the zoom" }, CONFIG);
    }
    chart.removeAllListeners?.("plotly_click");
    if (data.clickable) chart.on("plotly_click", ({ points }) => setTriggerValue("clicked", points[0].customdata));
    chart.removeAllListeners?.("plotly_relayout");
    if (data.reportsZoom) {
      chart.on("plotly_relayout", (change) => {
        if (change["xaxis.autorange"]) setTriggerValue("zoomed", "out");
        else if (Object.keys(change).some((name) => name.startsWith("xaxis.range")))
          setTriggerValue("zoomed", [...chart.layout.xaxis.range]);
      });
    }
    if (!chart.observer) {
      chart.observer = new ResizeObserver(() => chart.offsetWidth && Plotly.Plots.resize(chart));
      chart.observer.observe(chart);
    }
  };
  chart.onclick = zoomOutOnDoubleClick;
  // Drawing in the middle of a drag would cancel it.
  chart.onpointerdown = () => {
    chart.dragging = true;
    const release = () => {
      chart.dragging = false;
      setTimeout(() => chart.draw(), 100);
    };
    window.addEventListener("pointerup", release, { once: true });
  };
  // Those that can be seen come first.
  const isBelow = chart.getBoundingClientRect().top > window.innerHeight;
  clearTimeout(chart.timer);
  if (isBelow) chart.timer = setTimeout(() => chart.draw(), BELOW_MS);
  else chart.draw();
  return () => {
    chart.observer?.disconnect();
    delete chart.observer;
    delete chart.drawn;
    setTimeout(() => chart.drawn || window.Plotly?.purge(chart), 1000); // It may still be drawing.
  };
}
