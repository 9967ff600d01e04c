title: Request tiers
description: The time that requests spend in each tier of an Erlang application
optional: true
charts:
  - title: Median time in a tier
    plots: [{metric: erlang.tier.time, percentile: 50, legend: "%i"}]
  - title: 99th percentile of the time in a tier
    plots: [{metric: erlang.tier.time, percentile: 99, legend: "%i"}]
  - {title: Requests, style: area, plots: [erlang.tier.requests]}
  - {title: Calls by sampled requests, plots: [erlang.tier.calls]}
  - {title: Exceptions, style: bar, plots: [erlang.tier.exceptions]}
  - {title: One request is sampled in, plots: [erlang.tier.one_in]}
