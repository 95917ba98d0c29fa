defaults: [/features/glove@_here_, _self_]
valence: false
