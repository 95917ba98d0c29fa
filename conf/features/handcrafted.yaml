# S: sentiment, P: parts of speech, C: content, T: tweet. Taken before any cleaning.
_target_: sqdl.features.handcrafted.Handcrafted
sets: SPCT
