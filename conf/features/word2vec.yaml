_target_: sqdl.features.word_vectors.Word2Vec
vectors: train # or a text or .bin file, or a gensim-data name
max_words: 200000 # kept in the model, besides the words of the training posts
valence: false # rnn and cnn_lstm also get each word's VADER valence
cleaning: ${cleaning}
# For vectors=train:
size: 100
window: 5
epochs: null
