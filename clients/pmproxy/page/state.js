// What is being shown lives in the address, so any view can be linked to, and Back works.
import {queryOf} from './api.js';

const LISTS = ['source', 'metric'];
const TEXTS = ['page', 'view', 'style', 'from', 'to', 'pivot', 'per_unit', 'within', 'top', 'baseline',
  'baseline_from', 'baseline_to'];

export function readState() {
  const query = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...LISTS.map(name => [name, query.getAll(name)]),
    ...TEXTS.map(name => [name, query.get(name)])]);
}

export const linkTo = changes => `#${queryOf({...readState(), ...changes})}`;

export function go(changes) {
  location.hash = linkTo(changes);
}

// The changes that lead to another page, with the same sources and times.
export function pageOf(page, more = {}) {
  const cleared = ['view', 'metric', 'style', 'pivot', 'per_unit', 'within', 'top', 'baseline', 'baseline_from',
    'baseline_to'];
  return {...Object.fromEntries(cleared.map(name => [name, null])), page, ...more};
}

// METRIC[INSTANCE] for one series. An instance that cannot be spelt gives the whole metric.
export function specOf(series) {
  const name = series.instance && (/^\d+ /.test(series.instance) && series.metric.startsWith('proc.')
    ? series.instance.split(' ')[0] : series.instance);
  return name && !/["\\]/.test(name) ? `${series.metric}["${name}"]` : series.metric;
}
