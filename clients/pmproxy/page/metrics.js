// The tree of metrics, its search, and the descriptions of those that are chosen.
import {ask} from './api.js';
import {byId, element, renew} from './dom.js';
import {go, readState} from './state.js';

const MOST_MATCHES = 200, MOST_TEXTS = 50, CATALOG_AGE = 60000;
const STYLES = {line: 'Lines', area: 'Areas', stack: 'Stacked', bar: 'Bars'};
const nameOf = spec => spec.split('[')[0];
const catalogs = new Map();

export async function loadCatalog(source, signal) {
  const known = catalogs.get(source.name);
  if (known && (Date.now() - known.time < CATALOG_AGE || source.state !== 'up')) return known.metrics;
  const {metrics} = await ask('metrics', {source: source.name}, signal);
  catalogs.set(source.name, {metrics, time: Date.now()});
  return metrics;
}

function toggle(name) {
  const chosen = readState().metric, others = chosen.filter(spec => nameOf(spec) !== name);
  go({metric: others.length < chosen.length ? others : [...chosen, name]});
}

function markChosen() {
  const chosen = readState().metric.map(nameOf);
  for (const node of byId('tree').querySelectorAll('.leaf')) {
    node.setAttribute('aria-pressed', chosen.includes(node.dataset.name));
  }
}

function unitsOf(metric) {
  const units = metric.units === 'none' ? '' : metric.units;
  return metric.type === 'string' ? 'text' : metric.type === 'histogram' ? `${units} histogram`
    : metric.semantics === 'counter' ? `${units || 'count'} / sec` : units;
}

function leaf(metric, label) {
  return element('button.leaf', {'data-name': metric.name, title: `${metric.name}\n${metric.help || ''}`,
    onclick: () => toggle(metric.name)},
  element('span.cut', null, label),
  unitsOf(metric) && element('span.tag', null, unitsOf(metric)),
  metric.help && element('span.faint.cut', null, metric.help));
}

// A branch gets its children when it is first opened.
function branches(metrics, prefix) {
  const groups = new Map();
  for (const metric of metrics) {
    const part = metric.name.slice(prefix.length).split('.')[0];
    if (!groups.has(part)) groups.set(part, []);
    groups.get(part).push(metric);
  }
  return [...groups].map(([part, members]) => {
    if (members.length === 1 && prefix) return leaf(members[0], members[0].name.slice(prefix.length));
    const below = members.filter(metric => metric.name !== prefix + part);
    if (!below.length) return leaf(members[0], part);
    const branch = element('details', null,
      element('summary', null, part, element('span.tag', null, String(below.length))));
    branch.addEventListener('toggle', () => {
      branch.append(...branches(below, `${prefix}${part}.`));
      markChosen();
    }, {once: true});
    return branch;
  });
}

// Every word must be in the name or the help. Those that have them in the name come first.
function matches(metrics, words) {
  const has = text => words.every(word => text.toLowerCase().includes(word));
  const found = metrics.filter(metric => has(`${metric.name} ${metric.help || ''} ${metric.long_help || ''}`))
    .sort((a, b) => has(b.name) - has(a.name));
  const remark = !found.length ? 'No name or help has those words.'
    : found.length > MOST_MATCHES && `${found.length - MOST_MATCHES} more match.`;
  return [...found.slice(0, MOST_MATCHES).map(metric => leaf(metric, metric.name)),
    remark && element('p.faint', null, remark)];
}

export function showTree(source, metrics) {
  const show = () => {
    const words = byId('search').value.toLowerCase().split(/\s+/).filter(Boolean);
    renew(byId('tree'), [source.name, metrics.length, words],
      () => (words.length ? matches(metrics, words) : branches(metrics, '')));
    markChosen();
  };
  byId('search').oninput = show;
  show();
}

// Text cannot be drawn, so its values are listed.
function textsOf(source, spec) {
  const table = element('table');
  ask('values', {source: source.name, metric: spec}).then(({metrics: [{values, error}]}) => table.append(
    ...values.slice(0, MOST_TEXTS).map(({instance, value}) => element('tr', null,
      instance && element('td.faint', null, instance), element('td', null, value))),
    error || (values.length > MOST_TEXTS ? `${values.length - MOST_TEXTS} more` : '')),
  error => table.append(error.message));
  return table;
}

function about(source, spec, metric) {
  const tags = metric ? [metric.type, metric.semantics, metric.units !== 'none' && metric.units,
    metric.indom && `by ${metric.indom}`] : [];
  return element('div.about', null,
    element('p', null, element('b', null, spec), ...tags.filter(Boolean).map(tag => element('span.tag', null, tag))),
    metric && element('p.faint', null, [metric.help, metric.long_help].filter(Boolean).join('\n')),
    metric && metric.type === 'string' && textsOf(source, spec),
    element('button', {'aria-label': `Remove ${spec}`, onclick: () => toggle(nameOf(spec))}, '✕'));
}

// Returns the chosen metrics that can be drawn.
export function showChosen(state, source, metrics) {
  const find = spec => metrics.find(metric => metric.name === nameOf(spec));
  const styles = () => Object.entries(STYLES).map(([style, title]) =>
    element('button', {type: 'button', 'aria-pressed': style === (state.style || 'line'), onclick: () => go({style})},
      title));
  renew(byId('controls'), ['metrics', state.metric, state.style, source.name, metrics.length], () => [
    state.metric.length && element('section.card', null, ...state.metric.map(spec => about(source, spec, find(spec))),
      element('form', null, element('div.group', null, ...styles())))]);
  return state.metric.filter(spec => !find(spec) || find(spec).type !== 'string');
}
