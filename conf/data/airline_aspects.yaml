# The complaint category of the negative airline tweets.
defaults: [airline, _self_]
columns: {label: 3}
