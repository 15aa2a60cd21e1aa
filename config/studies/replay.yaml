# The paper's two next steps: prioritised replay, and a second pool.
seeds: [10, 11, 12, 13, 14]
settings:
  task: FetchPush-v4
  steps: 40000
variants:
  uniform: {moved_pool: 0}
  prioritised: {moved_pool: 0, priority: 0.6}
  pool of high returns: {moved_pool: 0, return_pool: 0.5, trim_pool: false}
  pool of moved episodes: {}
