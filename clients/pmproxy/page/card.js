// One chart: its heading, its dygraph and its legend. dygraphs gets only numbers, since it would treat names as markup.
import {colorKey, element, renew, themeColor} from './dom.js';
import {timeMarks, valueAxis, valueText} from './format.js';
import {isStacked, paint, stackOf} from './paint.js';
import {linkTo, pageOf, specOf} from './state.js';

const AXIS_WIDTH = 70;
// Its legend is not used, and sets styles in a way that the page's security policy forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter(plugin => plugin !== Dygraph.Plugins.Legend);

const present = values => values.filter(value => value !== null);

function extentOf(lists) {
  const extent = {low: Infinity, high: -Infinity};
  for (const value of present(lists.flat())) {
    extent.low = Math.min(extent.low, value);
    extent.high = Math.max(extent.high, value);
  }
  return extent.low > extent.high ? {low: 0, high: 0} : extent;
}

export class Card {
  constructor() {
    this.hidden = new Set(); // labels
    this.top = element('div.top');
    this.cursor = element('div.cursor', {hidden: true});
    this.selection = element('div.selection', {hidden: true});
    this.holder = element('div.graph');
    this.plot = element('div.plot', {role: 'img'}, this.holder, this.selection, this.cursor);
    this.problem = element('div.problem');
    this.legend = element('div.legend');
    this.node = element('section.card', null, this.top, this.plot, this.problem, this.legend);
    this.node.card = this;
  }

  get shown() {
    return this.chart.series.filter(series => !this.hidden.has(series.label));
  }

  get isOverTime() {
    return Boolean(this.graph) && this.chart.style !== 'scatter';
  }

  // The node must be in the page, so that it has a size.
  show(figure, chart) {
    Object.assign(this, {figure, chart, elapsed: 'baseline_from' in figure});
    this.span = this.elapsed ? [0, figure.columns * figure.step] : [figure.from, figure.to];
    this.times = Array.from({length: figure.columns}, (_, i) => Math.min(figure.start + i * figure.step, this.span[1]));
    if (!this.shown.length) this.hidden.clear();
    this.node.classList.toggle('finding', Boolean(chart.finding));
    this.plot.hidden = Boolean(chart.problem);
    this.plot.ariaLabel = chart.title;
    Object.assign(this.problem, {hidden: !chart.problem, textContent: chart.problem});
    this.showHeading();
    this.showLegend();
    if (chart.problem) this.close();
    else this.draw();
  }

  close() {
    if (this.graph) this.graph.destroy();
    this.graph = null;
  }

  showHeading() {
    const {chart, figure} = this, {finding} = chart;
    const source = figure.sources.length > 1 && chart.source;
    const href = finding && linkTo(pageOf('metrics', {metric: specOf(finding)}));
    const alike = finding && finding.alike.join('\n');
    renew(this.top, [chart.title, source, chart.note, finding, href], () => [
      finding && element('span.faint', null, `${finding.rank}.`),
      element('h3.cut', {title: chart.title}, finding ? element('a', {href}, chart.title) : chart.title),
      alike && element('span.tag', {title: `These have the same values:\n${alike}`}, `+${finding.alike_count}`),
      source && element('span.source.cut', {title: source}, source),
      chart.note && element('span.note.cut', {title: chart.note}, chart.note),
    ]);
  }

  // A click leaves only that series, or brings all back; with Shift or Ctrl it hides or shows just that one.
  choose(label, event) {
    const alone = this.shown.length === 1 && !this.hidden.has(label);
    if (event.shiftKey || event.ctrlKey || event.metaKey) {
      if (!this.hidden.delete(label)) this.hidden.add(label);
    } else {
      this.hidden = new Set(alone ? [] : this.chart.series.map(each => each.label).filter(other => other !== label));
    }
    this.show(this.figure, this.chart);
  }

  showLegend() {
    const {chart, figure} = this, listed = chart.legend ? chart.series : [];
    const across = chart.style === 'scatter' && figure.pivot.label;
    this.legend.className = across ? 'axis-title cut' : 'legend';
    renew(this.legend, [across, listed.map(each => [each.label, each.color]), [...this.hidden]], () => [across,
      ...listed.map(series => element('button', {
        title: [series.metric, series.instance].filter(Boolean).join('\n'),
        'aria-pressed': !this.hidden.has(series.label),
        onclick: event => this.choose(series.label, event),
      }, colorKey(series.color), element('span.label.cut', null, series.label), element('span.value')))]);
    this.showValues(null);
  }

  // Those of a column; or else the latest, or for a finding the mean.
  showValues(column) {
    this.legend.querySelectorAll('.value').forEach((node, i) => {
      const {mean} = this.chart.series[i], all = present(mean);
      const value = column !== null ? mean[column]
        : this.chart.finding ? all.reduce((sum, each) => sum + each, 0) / all.length : present(mean.slice(-3)).pop();
      node.textContent = valueText(value, this.chart);
      // It only grows, so that the legend does not jump about.
      node.widest = Math.max(node.widest || 0, node.textContent.length);
      node.style.minWidth = `${node.widest * 0.92}ch`;
    });
  }

  valueExtent() {
    if (!this.hidden.size) return this.chart;
    const {low, high} = extentOf(isStacked(this.chart) ? [stackOf(this.shown, this.times.length).peak]
      : this.shown.flatMap(series => [series.min || series.mean, series.max || series.mean]));
    return this.chart.finding ? {low, high} : {low: Math.min(low, 0), high: Math.max(high, 0)};
  }

  draw() {
    const {figure, chart, shown, times} = this, scatter = chart.style === 'scatter';
    const width = this.plot.clientWidth - AXIS_WIDTH, height = this.plot.clientHeight;
    const up = valueAxis(this.valueExtent(), Math.floor(height / 38) + 2, chart);
    const across = scatter ? valueAxis(extentOf([figure.pivot.mean]), Math.floor(width / 90) + 1, figure.pivot)
      : {range: this.span, marks: timeMarks(...this.span, width / 66, this.elapsed)};
    const rows = (scatter ? figure.pivot.mean : times).map((x, i) => [x, ...shown.map(series => series.mean[i])]);
    const grid = {gridLineColor: themeColor('grid'), gridLineWidth: 1, axisLineColor: themeColor('border')};
    const options = {
      file: scatter ? rows.filter(([x]) => x !== null).sort(([a], [b]) => a - b) : rows,
      labels: ['x', ...shown.map((_, i) => `y${i}`)],
      colors: shown.map(series => series.color + (scatter ? '99' : '')),
      dateWindow: across.range,
      valueRange: up.range,
      axes: {x: {...grid, ticker: () => across.marks, axisLabelWidth: 70},
        y: {...grid, ticker: () => up.marks, axisLabelWidth: AXIS_WIDTH}},
      plotter: isStacked(chart) ? [] : Dygraph.Plotters.linePlotter,
      strokeWidth: scatter ? 0 : 1.5,
      drawPoints: scatter,
      pointSize: scatter ? 2.5 : 1.5,
      underlayCallback: (context, area, graph) => paint(context, graph, figure, chart, shown, times),
    };
    if (this.graph) {
      this.graph.updateOptions(options, true);
      this.graph.resize();
      this.graph.updateOptions({file: options.file});
    } else {
      this.graph = new Dygraph(this.holder, options.file, {...options, interactionModel: {},
        highlightCircleSize: 0, rightGap: 4, yRangePad: 7, axisLabelFontSize: 11, xAxisHeight: 17});
    }
  }

  // The time under a point of the window, kept within the chart.
  timeAt(clientX) {
    const time = this.graph.toDataXCoord(clientX - this.plot.getBoundingClientRect().left);
    return Math.min(Math.max(time, this.span[0]), this.span[1]);
  }

  columnAt(time) {
    const column = Math.round((time - this.figure.start) / this.figure.step + (this.chart.style === 'bar' ? 0.5 : 0));
    return Math.min(Math.max(column, 0), this.times.length - 1);
  }

  // Each may be null.
  showCursor(column, selected) {
    if (!this.isOverTime) return;
    this.cursor.hidden = column === null;
    this.selection.hidden = !selected;
    if (column !== null) this.cursor.style.left = `${this.graph.toDomXCoord(this.times[column])}px`;
    if (selected) {
      const [left, right] = selected.map(time => this.graph.toDomXCoord(time));
      Object.assign(this.selection.style, {left: `${left}px`, width: `${right - left}px`});
    }
    this.showValues(column);
  }
}
