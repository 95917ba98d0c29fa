_target_: sqdl.features.encoder.Encoder
name: sentence-transformers/all-MiniLM-L6-v2 # a Hugging Face name or a folder
multilingual: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 # for posts that `name` cannot read
revision: null # of `name`, such as a commit hash
save_encoder: true # else the saved model fetches it by name and revision
prefix: null # for these three, null follows the model's own convention
pooling: null
tweets: null
max_length: 96
precision: auto # bfloat16 on a CPU that has it; or float32
unit_length: false
dimensions: 256
weight: 1.0
topic_shrinkage: 3.0
mark_topic: true # for model=transformer
