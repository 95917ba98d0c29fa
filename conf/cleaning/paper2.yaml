defaults: [default, _self_]
placeholders: false
shorten_repeats: false
drop_links: true
drop_mentions: true
drop_hashtags: true
drop_numbers: true
drop_emoticons: true
drop_punctuation: true
drop_rt: true
drop_stop_words: true
lemmatise: true
stem: true
