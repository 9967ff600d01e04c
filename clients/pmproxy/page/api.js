// Asking pmproxy. Paths are relative, so that the page also works below a reverse proxy's prefix.

// An array repeats its parameter, and null leaves it out.
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [].concat(values)) {
      if (value !== null && value !== undefined && value !== '') query.append(name, value);
    }
  }
  return query.toString();
}

export const addressOf = (route, parameters) => `api/v1/${route}?${queryOf(parameters)}`;

export async function ask(route, parameters = {}, signal = undefined) {
  const lost = error => {
    throw error.name === 'AbortError' ? error : new Error('pmproxy does not answer. Trying again…');
  };
  const response = await fetch(addressOf(route, parameters), {signal}).catch(lost);
  const reply = await response.json().catch(error => (response.ok ? lost(error) : {}));
  if (response.ok) return reply;
  const failure = new Error(reply.error || `${response.status} ${response.statusText}`);
  throw Object.assign(failure, {lasting: response.status < 500});
}
