# Stories and ideas: varied words, and long repeats held back.
temperature: 1.1
min_p: 0.08
temperature_last: true
dry_multiplier: 0.8
