// The settings that Chart.js draws a line chart from.

export const COLORS = {
  selfHosted: ["#17566e", "#2f9c8f", "#6f63b5", "#5b9bd5"],
  hosted: ["#c2610c", "#a83a5b", "#8f7a12", "#7a4b2a"],
  faint: "#b9c1c7",
  grid: "#e9ecee",
  mark: "#566069",
  limit: "#b3261e",
};

const LABEL_HEIGHT = 15;
const MOST_TICKS = 8;

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.color = COLORS.mark;

/**
 * series: [{label, points: [{x, y, remark}], color, dashed, faint, style}], where `style` is passed to Chart.js.
 * x, y: {title, format, log, doubling, reach}, where `reach` lists values that the axis must take in.
 * marks: [{x or y, label, color}] draws rules.
 */
export function chartConfig({ series, x, y, marks = [] }) {
  return {
    type: "line",
    data: { datasets: series.map(dataset) },
    plugins: [{ id: "marks", afterDatasetsDraw: drawMarks }],
    options: {
      animation: false,
      maintainAspectRatio: false,
      devicePixelRatio: Math.max(2, devicePixelRatio), // Sharp on paper too.
      interaction: { mode: "nearest", intersect: false },
      scales: { x: axis(x, series, "x"), y: axis(y, series, "y") },
      plugins: {
        marks: { marks },
        legend: { display: false },
        tooltip: {
          callbacks: {
            title: ([item]) => `${x.title}: ${x.format(item.parsed.x)}${item.raw.remark ?? ""}`,
            label: (item) => `${item.dataset.label}: ${(y.exact ?? y.format)(item.parsed.y)}`,
          },
        },
      },
    },
  };
}

function dataset({ label, points, color, dashed, faint, style }) {
  return {
    label,
    data: points,
    borderColor: color,
    backgroundColor: color,
    borderWidth: faint ? 1 : 2,
    borderDash: dashed ? [6, 3] : [],
    pointRadius: 0,
    order: faint ? 1 : 0,
    clip: false,
    ...style,
  };
}

function axis({ title, format, log, doubling, reach = [] }, series, name) {
  const values = [...series.flatMap(({ points }) => points.map((point) => point[name])), ...reach];
  const known = values.filter((value) => value != null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const common = {
    title: { display: true, text: title },
    grid: { color: COLORS.grid },
    border: { display: false },
    ticks: { callback: (value) => format(value), maxRotation: 0 },
  };
  if (!log || low <= 0) {
    const ticks = { ...common.ticks, maxTicksLimit: MOST_TICKS, ...(name === "x" && { precision: 0 }) };
    const range = name === "x" ? { min: low, max: high } : { beginAtZero: true, suggestedMax: high * 1.05 };
    return { ...common, type: "linear", ticks, ...range };
  }
  const margin = name === "y" || doubling ? 1.25 : 1;
  const [min, max] = [low / margin, high * margin];
  const afterBuildTicks = (scale) => {
    scale.ticks = logTicks(min, max, doubling).map((value) => ({ value }));
  };
  return { ...common, type: "logarithmic", min, max, afterBuildTicks };
}

/** Powers of two, or else the finest round steps that do not crowd the axis. */
function logTicks(min, max, doubling) {
  const within = (base, steps) => {
    const first = Math.floor(Math.log(min) / Math.log(base));
    const count = Math.ceil(Math.log(max) / Math.log(base)) - first + 1;
    const powers = Array.from({ length: count }, (_, at) => base ** (first + at));
    return powers.flatMap((power) => steps.map((step) => step * power)).filter((v) => v >= min && v <= max);
  };
  if (doubling) return within(2, [1]);
  const choices = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map((steps) => within(10, steps));
  return choices.find((ticks) => ticks.length <= MOST_TICKS) ?? choices.at(-1);
}

/** Each upright rule's label has a row to itself, from the right, so that close rules stay legible. */
function drawMarks({ ctx, chartArea: area, scales }, _, { marks }) {
  ctx.save();
  ctx.font = `600 11px ${Chart.defaults.font.family}`;
  ctx.textBaseline = "middle";
  const labels = [];
  let row = 0;
  for (const { x, y, label, color = COLORS.mark } of marks.toSorted((a, b) => (b.x ?? 0) - (a.x ?? 0))) {
    const width = ctx.measureText(label).width;
    ctx.strokeStyle = color;
    ctx.setLineDash([3, 3]);
    ctx.beginPath();
    if (x != null) {
      const at = scales.x.getPixelForValue(x);
      const top = area.top + LABEL_HEIGHT * row++;
      ctx.moveTo(at, top);
      ctx.lineTo(at, area.bottom);
      const left = at - width - 5 > area.left ? at - width - 5 : at + 5;
      labels.push([label, color, left, top + LABEL_HEIGHT / 2]);
    } else {
      const at = scales.y.getPixelForValue(y);
      ctx.moveTo(area.left, at);
      ctx.lineTo(area.right, at);
      const side = at - LABEL_HEIGHT > area.top ? -1 : 1;
      labels.push([label, color, area.left + 4, at + side * LABEL_HEIGHT * 0.6]);
    }
    ctx.stroke();
  }
  Object.assign(ctx, { strokeStyle: "#fff", lineWidth: 4, lineJoin: "round" });
  ctx.setLineDash([]);
  for (const [label, color, left, middle] of labels) {
    ctx.fillStyle = color;
    ctx.strokeText(label, left, middle);
    ctx.fillText(label, left, middle);
  }
  ctx.restore();
}
