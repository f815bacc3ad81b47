// Filters tables as one types, and draws each chart when it first comes into view.
"use strict";

for (const control of document.querySelectorAll("[data-filters]")) {
  control.addEventListener("input", () => {
    const id = control.dataset.filters;
    const valueOf = (tag) => document.querySelector(`${tag}[data-filters="${id}"]`)?.value.trim().toLowerCase() ?? "";
    const [text, state] = [valueOf("input"), valueOf("select")];
    const rows = [...document.querySelectorAll(`#${id} tr[data-state]`)];
    for (const row of rows) {
      row.hidden = !row.textContent.toLowerCase().includes(text) || (state !== "" && row.dataset.state !== state);
    }
    document.querySelector(`[data-none="${id}"]`).hidden = rows.some((row) => !row.hidden);
  });
}

const [LINE, BAR, RED] = ["#1f3f8f", "#7f9fee", "#c62833"];
const library = new URL("plotly.min.js", document.currentScript.src);
let loading;

function loaded() {
  loading ??= new Promise((resolve) => {
    document.head.append(Object.assign(document.createElement("script"), { src: library, onload: resolve }));
  });
  return loading;
}

// One closed shape for each run of days that has both limits.
function band(x, lower, upper, fillcolor) {
  const [xs, ys] = [[], []];
  let run = [];
  for (let index = 0; index <= x.length; index++) {
    if (lower?.[index] != null && upper?.[index] != null) {
      run.push(index);
    } else if (run.length) {
      const back = [...run].reverse();
      xs.push(...run.map((i) => x[i]), ...back.map((i) => x[i]), null);
      ys.push(...run.map((i) => upper[i]), ...back.map((i) => lower[i]), null);
      run = [];
    }
  }
  return { x: xs, y: ys, mode: "none", fill: "toself", fillcolor, hoverinfo: "skip" };
}

async function draw(element) {
  await loaded();
  const chart = JSON.parse(element.dataset.chart);
  const { x, y, marked = [], limits = [] } = chart;
  const hover = { hovertemplate: "%{x}: <b>%{y}</b><extra></extra>" };
  const traces = [
    band(x, chart.lower, chart.upper, "#e8eefc"),
    band(x, chart.base_lower, chart.base_upper, "#bfd0f6"),
    ...limits.map((limit) => ({
      x: [x[0], x.at(-1)], y: [limit, limit], mode: "lines", line: { color: RED, width: 1, dash: "dash" }, hoverinfo: "skip",
    })),
    chart.bars
      ? { x, y, type: "bar", marker: { color: BAR }, ...hover }
      : { x, y, mode: x.length < 30 ? "lines+markers" : "lines", line: { color: LINE, width: 1.6 }, marker: { size: 4 }, ...hover },
    {
      x: marked.map((index) => x[index]), y: marked.map((index) => y[index]), mode: "markers", cliponaxis: false,
      marker: { color: RED, symbol: "x", size: marked.length > 20 ? 5 : 9 }, ...hover,
    },
  ];
  const known = [...y, ...limits, ...(chart.upper ?? [])].filter((value) => value != null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const format = { share: { tickformat: ".2~%", hoverformat: ".3~%" }, bytes: { tickformat: "~s", ticksuffix: "B" } };
  const axis = { fixedrange: true, automargin: true, zeroline: false };
  const flat = chart.unit === "share" && least === most ? { range: most > 0.5 ? [most - 0.1, most + 0.005] : [most - 0.005, most + 0.1] } : {};
  const layout = {
    margin: { l: 8, r: 8, t: 10, b: 8 }, showlegend: false, font: { size: 11, color: "#5b667c", family: "inherit" },
    xaxis: { ...axis, type: "date", showgrid: false, tickformat: "%b %-d", hoverformat: "%Y-%m-%d", nticks: 6 },
    yaxis: { ...axis, gridcolor: "#edf0f5", nticks: 5, ...flat, ...(format[chart.unit] ?? { tickformat: ",~r" }) },
  };
  await Plotly.newPlot(element, traces, layout, { displayModeBar: false, responsive: true });
}

const observer = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    if (isIntersecting) {
      observer.unobserve(target);
      draw(target);
    }
  }
}, { rootMargin: "600px" });
document.querySelectorAll("[data-chart]").forEach((element) => observer.observe(element));
