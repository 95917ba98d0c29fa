_target_: sqdl.models.estimators.KernelSvm
C: 2.0
class_weight: null
exact_up_to: 10000 # posts; above, the kernel is approximated
components: 1000
