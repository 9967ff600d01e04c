// Loads what the address asks for, shows it, and keeps it fresh while it is live.
import {addressOf, ask} from './api.js';
import {Board} from './board.js';
import {byId, element, preference, renew} from './dom.js';
import {loadHosts} from './hosts.js';
import {loadCatalog, showChosen, showTree} from './metrics.js';
import {rankingParameters, showOutcome, showRankingForm} from './rankings.js';
import {showSidebar, TOOLS} from './sidebar.js';
import {linkTo, readState} from './state.js';
import {Timebar, windowOf} from './timebar.js';

const SHORTEST_PAUSE = 0.25, LONGEST_PAUSE = 30, RETRY_PAUSE = 3, MOST_NOTICES = 5, CSV_STEPS = 5000;
const timebar = new Timebar(() => load(true));
const board = new Board(timebar);
let views = null, running = null, timer = null;

// Each page returns some of {figure, node, period, empty, request}. It may also fill the controls.
const pages = {
  hosts: ({state, sources, period, signal}) => loadHosts(state, sources, period, signal),

  view: job => loadFigure(job, 'charts', {view: job.state.view, width: board.resolution(job.chosen.length)},
    'None of this view’s metrics has values in this time. Perhaps the agent that gives them is not configured.'),

  async metrics(job) {
    const source = job.chosen.find(each => each.state === 'up') || job.chosen[0];
    const catalog = await loadCatalog(source, job.signal).catch(error => {
      if (source.state === 'up') throw error;
      return [];
    });
    showTree(source, catalog);
    const metric = showChosen(job.state, source, catalog), width = board.resolution(job.chosen.length, metric.length);
    if (!metric.length) return {empty: job.state.metric.length ? '' : 'Choose metrics from the tree, or search.'};
    return loadFigure(job, 'charts', {metric, style: job.state.style, width}, 'No values in this time.');
  },

  async ranking(job) {
    const {state, sources, chosen: [source]} = job;
    if (!source.recorded) {
      renew(byId('controls'), null, () => []);
      return {empty: `This searches a recording, and ${source.name} has none. Record it with pmlogger, and give ` +
        'that folder to pmproxy with --history.'};
    }
    showRankingForm(state, source, sources, state.page === 'pivot' ? await loadCatalog(source, job.signal) : []);
    if (state.page === 'pivot' && !state.pivot) return {empty: 'Choose a pivot, such as the number of sessions.'};
    const result = await loadFigure(job, state.page, rankingParameters(state), 'Nothing stands out in this time.');
    showOutcome(state, result.figure);
    return result;
  },
};

async function loadFigure({chosen, period, signal}, route, more, empty) {
  const parameters = {source: chosen.map(source => source.name), ...period, ...more};
  const figure = await ask(route, parameters, signal);
  const down = figure.sources.every(source => source.state === 'down');
  return {figure, period: figure, request: {route, parameters},
    empty: figure.charts.length ? '' : figure.pending ? 'Waiting for the first values…' : down ? 'No values.' : empty};
}

function showNotices(problems, notes = []) {
  const more = problems.length - MOST_NOTICES;
  const shown = [...problems.slice(0, MOST_NOTICES), more > 0 && `${more} more are down.`];
  renew(byId('notices'), [shown, notes], () => [...shown.map(text => text && element('p', null, text)),
    ...notes.map(text => element('p.note', null, text))]);
}

function showFrame({state, sources, chosen}) {
  const view = views.find(each => each.name === state.view);
  const title = state.page === 'hosts' ? 'All sources' : TOOLS[state.page] || (view ? view.title : state.view);
  const names = state.page === 'hosts' ? '' : chosen.map(source => source.name).join(', ');
  showSidebar(state, sources, chosen, views);
  renew(byId('title'), [title, names], () => [title, element('span.faint', {title: names}, names)]);
  document.title = [title, names, 'metricd'].filter(Boolean).join(' · ');
  byId('browser').hidden = state.page !== 'metrics';
  if (!TOOLS[state.page]) renew(byId('controls'), null, () => []);
}

function showResult({state, chosen}, {figure, node, period, empty, request}) {
  const down = state.page === 'hosts' ? [] : chosen.filter(source => source.state === 'down');
  showNotices(down.map(({name, problem}) => `${name} is down: ${problem}`),
    figure && figure.notes);
  if (figure) board.show(figure);
  else board.showInstead(...node ? [node] : []);
  timebar.show(state, chosen, period);
  Object.assign(byId('empty'), {hidden: !empty, textContent: empty});
  byId('csv').hidden = !request;
  if (request) {
    const finer = request.route === 'charts' ? {width: CSV_STEPS} : {};
    byId('csv').href = addressOf(request.route, {...request.parameters, ...finer, ...timebar.frozen(), format: 'csv'});
  }
}

// Fills in what the address leaves out.
function jobFor(sources, signal) {
  const state = readState(), hosts = sources.filter(source => source.kind === 'host');
  const known = ['hosts', 'view', ...Object.keys(TOOLS)].includes(state.page);
  state.page = known ? state.page : hosts.length > 1 && !state.source.length && !state.view ? 'hosts' : 'view';
  state.view = state.page === 'view' ? state.view || 'overview' : null;
  const named = state.source.map(name => sources.find(source => source.name === name)).filter(Boolean);
  const chosen = state.page === 'hosts' ? sources
    : (named.length ? named : [sources[0]]).slice(0, pages[state.page] ? undefined : 1);
  const missing = state.source.find(name => !sources.some(source => source.name === name));
  return {state, sources, chosen, signal, missing, period: windowOf(state, chosen)};
}

// Seconds until the next load, or null. Slow answers and long steps are renewed less often.
function pauseAfter({state, chosen}, result, interval, cost) {
  const changing = chosen.some(source => source.growing || source.state !== 'up');
  if (!pages[state.page] || !changing) return null;
  const wanted = state.to ? 5 : Math.max(interval, result.figure ? result.figure.step / 4 : 0);
  const pause = Math.max(Math.min(wanted, LONGEST_PAUSE), SHORTEST_PAUSE, 4 * cost);
  return pause - (Date.now() / 1000 - interval / 5) % Math.min(pause, interval);
}

// `asked` is false when it only renews what is shown.
async function load(asked) {
  clearTimeout(timer);
  if (running) running.abort();
  const {signal} = running = new AbortController(), began = performance.now(), address = location.hash;
  let pause = RETRY_PAUSE, job = null;
  if (asked) byId('content').setAttribute('aria-busy', true);
  try {
    views = views || (await ask('views', {}, signal)).views;
    const {sources, interval} = await ask('sources', {}, signal);
    job = jobFor(sources, signal);
    showFrame(job);
    if (job.missing && job.state.page !== 'hosts') {
      throw Object.assign(new Error(`No source is called “${job.missing}” here.`), {lasting: true});
    }
    const result = await (pages[job.state.page] || pages.ranking)(job);
    if (signal.aborted) return;
    if (asked || !board.pressed) showResult(job, result);
    pause = pauseAfter(job, result, interval, (performance.now() - began) / 1000);
  } catch (error) {
    if (signal.aborted) return;
    if (job && (asked || error.lasting)) showResult(job, {});
    showNotices([error.message]);
    if (error.lasting) pause = null;
  }
  byId('content').setAttribute('aria-busy', false);
  byId('content').dataset.shown = address;
  if (pause !== null) timer = setTimeout(() => document.hidden || load(false), pause * 1000);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  board.cards.forEach(card => card.graph && card.draw());
}

// Without a secure connection there is no clipboard, and the link is then left in the address bar.
async function copyLink() {
  const link = new URL(linkTo(timebar.frozen()), location.href).href;
  try {
    await navigator.clipboard.writeText(link);
    byId('link').textContent = 'Copied';
    setTimeout(() => (byId('link').textContent = 'Link'), 1500);
  } catch (error) {
    location.href = link;
  }
}

let resizing = null;
setTheme(preference('theme') || (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'));
byId('theme').onclick = () =>
  setTheme(preference('theme', document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark'));
byId('link').onclick = copyLink;
byId('menu').onclick = () => byId('sidebar').classList.toggle('open');
addEventListener('hashchange', () => {
  byId('sidebar').classList.remove('open');
  load(true);
});
addEventListener('resize', () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => load(false), 200);
});
document.addEventListener('visibilitychange', () => document.hidden || load(false));
load(true);
