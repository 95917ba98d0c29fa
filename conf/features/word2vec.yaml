_target_: sqdl.features.word_vectors.Word2Vec
vectors: train # or a text or .bin file, or a gensim-data name
cleaning: ${cleaning}
# For vectors=train:
size: 100
window: 5
epochs: null
