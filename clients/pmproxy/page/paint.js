// What lies beneath dygraphs' lines: ranges, areas, stacks and bars. Nothing is drawn across a gap.
import {themeColor} from './dom.js';

export const isStacked = chart => ['stack', 'bar', 'utilisation'].includes(chart.style);

// The top of each series of a stack, and a height that its total is known to have reached.
export function stackOf(shown, columns) {
  const tops = shown.map(() => new Array(columns).fill(null)), peak = new Array(columns).fill(null);
  for (let column = 0; column < columns; column++) {
    if (shown.every(series => series.mean[column] === null)) continue;
    let height = 0, floor = 0, rise = 0;
    shown.forEach((series, i) => {
      const {mean, min = mean, max = mean} = series;
      tops[i][column] = height += mean[column];
      floor += min[column];
      rise = Math.max(rise, max[column] - min[column]);
    });
    peak[column] = Math.max(height, floor + rise);
  }
  return {tops, peak};
}

function fillBetween({context, xs, y}, bottom, top) {
  context.beginPath();
  for (let first = 0, end; first < xs.length; first = end + 1) {
    for (end = first; end < xs.length && top[end] !== null;) end++;
    if (end === first) continue;
    const widening = end - first === 1 ? 1 : 0; // a value between two gaps needs some width
    context.moveTo(xs[first] - widening, y(top[first]));
    for (let i = first; i < end; i++) context.lineTo(xs[i] + widening, y(top[i]));
    for (let i = end - 1; i >= first; i--) context.lineTo(xs[i] + widening, y(bottom[i]));
    context.lineTo(xs[first] - widening, y(bottom[first]));
  }
  context.fill();
}

// A box for each column, so that a spike is a whole pixel wide.
function fillBoxes({context, xs, y, width}, bottom, top, bars) {
  xs.forEach((x, i) => {
    if (top[i] === null || top[i] === bottom[i]) return;
    const start = x - (bars ? width : width / 2), left = Math.round(start);
    const size = Math.max(1, Math.round(start + width) - left - (bars && width > 4));
    context.fillRect(left, y(top[i]), size, y(bottom[i]) - y(top[i]));
  });
}

function paintTrend(context, graph, pivot, series) {
  const pairs = pivot.mean.map((x, i) => [x, series.mean[i]]).filter(pair => !pair.includes(null));
  const mean = value => pairs.reduce((sum, pair) => sum + value(pair), 0) / pairs.length;
  const meanX = mean(([x]) => x), meanY = mean(([, y]) => y);
  const slope = mean(([x, y]) => (x - meanX) * (y - meanY)) / mean(([x]) => (x - meanX) ** 2);
  context.beginPath();
  for (const x of graph.xAxisRange()) context.lineTo(...graph.toDomCoords(x, meanY + slope * (x - meanX)));
  context.strokeStyle = themeColor('faint');
  context.setLineDash([4]);
  context.stroke();
}

export function paint(context, graph, figure, chart, shown, times) {
  const width = graph.toDomXCoord(figure.start + figure.step) - graph.toDomXCoord(figure.start);
  const surface = {context, width, xs: times.map(time => graph.toDomXCoord(time)), y: v => graph.toDomYCoord(v)};
  const ink = (color, opacity) => Object.assign(context, {fillStyle: color, globalAlpha: opacity});
  const fillRange = width > 3 ? fillBetween : fillBoxes; // wide boxes would look like steps beside a sloping line
  let bottom = times.map(() => 0);

  context.save();
  if (chart.style === 'scatter') {
    paintTrend(context, graph, figure.pivot, chart.series[0]);
  } else if (isStacked(chart)) {
    const {tops, peak} = stackOf(shown, times.length), bars = chart.style === 'bar';
    shown.forEach((series, i) => {
      ink(series.color, 0.85);
      (bars ? fillBoxes : fillBetween)(surface, bottom, tops[i], true);
      bottom = tops[i];
    });
    ink(themeColor('faint'), 0.3);
    (bars ? fillBoxes : fillRange)(surface, bottom, peak, bars);
  } else {
    for (const series of shown) {
      ink(series.color, shown.length > 3 ? 0.2 : 0.33);
      if (series.min) fillRange(surface, series.min, series.max, false);
      ink(series.color, 0.18);
      if (chart.style === 'area') fillBetween(surface, bottom, series.mean);
    }
  }
  context.restore();
}
