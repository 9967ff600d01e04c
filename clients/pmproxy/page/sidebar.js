// The lists of sources, tools and views.
import {byId, element, renew} from './dom.js';
import {periodText} from './format.js';
import {go, linkTo, pageOf} from './state.js';

export const TOOLS = {metrics: 'Metrics', compare: 'What changed', interesting: 'What varies',
  pivot: 'What correlates'};

export function statusDot(source) {
  const kind = source.state !== 'up' || source.growing ? source.state : 'archive';
  return element(`span.dot.${kind}`, {role: 'img', 'aria-label': kind});
}

function describe(source) {
  if (source.problem) return `Down: ${source.problem}`;
  return source.kind === 'host' || !source.last ? source.hostname
    : `${source.hostname}, ${periodText(source.first, source.last)}`;
}

// Times that the source has nothing for are dropped.
export function changesToShow(source, state) {
  const outside = state.to && (Number(state.to) < source.first || Number(state.from) > source.last);
  return {source: source.name, ...(outside ? {from: null, to: null} : {}),
    ...(state.page === 'hosts' ? pageOf('view', {view: 'overview'}) : {page: state.page, view: state.view})};
}

function sourceItem(source, state, chosen, several) {
  const isChosen = chosen.includes(source.name), many = several && ['view', 'metrics'].includes(state.page);
  const toggle = () => go({page: state.page, view: state.view,
    source: isChosen ? chosen.filter(name => name !== source.name) : [...chosen, source.name]});
  return element('div.item', {'aria-current': isChosen && state.page !== 'hosts', title: describe(source)},
    statusDot(source),
    element('a.cut', {href: linkTo(changesToShow(source, state))}, source.name),
    many && element('input', {type: 'checkbox', checked: isChosen, onchange: toggle, title: 'Side by side',
      'aria-label': `Show ${source.name} side by side`}));
}

export function showSidebar(state, sources, chosen, views) {
  const names = chosen.map(source => source.name);
  const item = (title, changes, current, tip = '') =>
    element('a.item', {href: linkTo(changes), 'aria-current': current, title: tip}, element('span.cut', null, title));

  renew(byId('sources'), [state, sources.map(source => [source.name, source.state, source.growing])], () => [
    sources.length > 1 && item('All sources', pageOf('hosts'), state.page === 'hosts'),
    ...sources.map(source => sourceItem(source, state, names, sources.length > 1))]);
  renew(byId('tools'), state, () =>
    Object.entries(TOOLS).map(([page, title]) => item(title, pageOf(page), state.page === page)));
  renew(byId('views'), [state, views], () => views.map(view => item(view.title, pageOf('view', {view: view.name}),
    state.page === 'view' && state.view === view.name, view.description || '')));
}
