_target_: sqdl.features.word_vectors.Glove
vectors: ${oc.env:SQDL_GLOVE,glove-twitter-100} # a file, a gensim-data name, or train
cleaning: ${cleaning}
# For vectors=train:
size: 100
window: 5
epochs: null
