defaults: [default, _self_]
placeholders: false
shorten_repeats: false
drop_stop_words: true
min_length: 3
lemmatise: true
