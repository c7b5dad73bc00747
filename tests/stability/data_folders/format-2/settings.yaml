last_model: model
preset: Calm sea
sampling:
  max_new_tokens: 10
