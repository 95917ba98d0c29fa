# Keeps negations, emoticons and emoji, because they carry sentiment.
_target_: sqdl.text.cleaning.Cleaning
lower_case: true
placeholders: true
shorten_repeats: true
normalise_arabic: true
drop_links: false
drop_mentions: false
drop_hashtags: false
drop_numbers: false
drop_emoticons: false
drop_punctuation: false
drop_rt: false
drop_stop_words: false
min_length: 1
lemmatise: false
stem: false
stemmer: english
