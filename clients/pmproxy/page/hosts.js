// All sources at a glance: a row for each, with a few figures and their recent past.
import {ask} from './api.js';
import {element} from './dom.js';
import {periodText, valueText} from './format.js';
import {changesToShow, statusDot} from './sidebar.js';
import {linkTo} from './state.js';

const HOSTS_AT_ONCE = 32, STEPS = 60, HIGH = 90;
const unit = (prefixes, suffix = '') => ({prefixes, suffix});

// Each takes `sum`, which adds up the overview's series that match a pattern.
const COLUMNS = [
  {title: 'CPU', unit: unit('percent'), of: sum => sum(/^kernel\.all\.cpu\.(user|nice|sys|intr)$/)},
  {title: 'Load', unit: unit('number'), of: sum => sum(/^kernel\.all\.load1 minute$/)},
  {title: 'Memory used', unit: unit('percent'), of: sum => {
    const all = sum(/^mem\.util\./);
    return sum(/^mem\.util\.other$/).map((used, i) => (used === null ? null : 100 * used / all[i]));
  }},
  {title: 'Disk', unit: unit('bytes', '/s'), of: sum => sum(/^disk\.all\./)},
  {title: 'Network', unit: unit('bytes', '/s'), of: sum => sum(/^network\.interface\./)},
];

function sparkline(values, top) {
  const make = (tag, attributes) => {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    return node;
  };
  const stretches = [[]];
  values.forEach((value, x) => (value === null ? stretches.push([])
    : stretches[stretches.length - 1].push([x, 1 - Math.min(value / top, 1)])));
  const drawn = stretches.filter(points => points.length), line = points => `M${points.join('L')}`;
  const area = points => `${line(points)}V1H${points[0][0]}Z`;
  const svg = make('svg', {viewBox: `0 0 ${Math.max(values.length - 1, 1)} 1`, preserveAspectRatio: 'none'});
  svg.append(make('path', {d: drawn.map(area).join(''), fill: 'currentColor', opacity: 0.16}),
    make('path', {d: drawn.map(line).join(''), fill: 'none', stroke: 'currentColor', 'stroke-width': 1.3}));
  return svg;
}

function figuresOf(figure, name) {
  const own = figure.charts.flatMap(chart => chart.series).filter(series => series.source === name && series.metric);
  const sum = pattern => {
    const chosen = own.filter(series => pattern.test(series.metric + (series.instance || '')));
    return Array.from({length: figure.columns}, (_, i) => chosen.map(series => series.mean[i])
      .reduce((total, value) => (value === null ? total : total + value), null));
  };
  return COLUMNS.map(column => column.of(sum));
}

function rowOf({source, figures}, tops, state) {
  const about = source.kind === 'host' ? source.hostname !== source.name && source.hostname
    : source.last && periodText(source.first, source.last);
  const name = element('td', null,
    element('a', {href: linkTo(changesToShow(source, state)), title: source.name}, statusDot(source),
      element('span.cut', null, source.name)),
    about && element('div.faint.cut', {title: about}, about));
  if (source.state !== 'up') {
    return element('tr', null, name, element(`td.${source.state}`, {colSpan: COLUMNS.length},
      source.state === 'down' ? `Down: ${source.problem}` : 'Connecting…'));
  }
  return element('tr', null, name, ...COLUMNS.map((column, i) => {
    const latest = figures[i].slice(-3).filter(value => value !== null).pop();
    return element(column.unit.prefixes === 'percent' && latest >= HIGH ? 'td.high' : 'td', null,
      element('b', null, valueText(latest, column.unit)), sparkline(figures[i], tops[i]));
  }));
}

// What grows is shown over the chosen time, and each finished recording whole, which is read only once.
const finished = new Map();

export async function loadHosts(state, sources, period, signal) {
  const growing = sources.filter(source => source.growing), rows = [];
  let shown = null;
  for (let first = 0; first < growing.length; first += HOSTS_AT_ONCE) {
    const batch = growing.slice(first, first + HOSTS_AT_ONCE);
    const figure = shown = await ask('charts',
      {view: 'overview', source: batch.map(source => source.name), width: STEPS, top: 100, ...period}, signal);
    rows.push(...batch.map(source => ({source, figures: figuresOf(figure, source.name)})));
  }
  for (const source of sources.filter(each => !each.growing)) {
    const key = `${source.last} ${source.name}`, query = {view: 'overview', source: source.name, width: STEPS};
    if (!finished.has(key)) finished.set(key, figuresOf(await ask('charts', query, signal), source.name));
    rows.push({source, figures: finished.get(key)});
  }
  const tops = COLUMNS.map((column, i) => (column.unit.prefixes === 'percent' ? 100
    : rows.reduce((top, row) => Math.max(top, ...row.figures[i]), 0) || 1));
  const heading = element('tr', null, ...['Source', ...COLUMNS.map(column => column.title)]
    .map(title => element('th', null, title)));
  rows.sort((a, b) => (b.source.state === 'down') - (a.source.state === 'down'));
  return {period: shown, node: element('section.card.hosts', null,
    element('table', null, heading, ...rows.map(row => rowOf(row, tops, state))))};
}
