# What each piece of task knowledge is worth: Push with one piece off at a time.
seeds: [10, 11]
settings: {task: FetchPush-v4, steps: 30000}
variants:
  no mirrors: {mirrors: false}
  no object frame: {relative_frame: false, near_mirrors: true}
  a guide that stops short: {guide_to_contact: false}
  whole episodes: {episode_steps: 0, linger_steps: 0}
  no relative inputs: {relative_inputs: false}
  no approach term: {approach: 0}
  no pressing cost: {pressing_cost: 0}
  no foresight: {foresight: false}
