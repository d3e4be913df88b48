"""The formulas, one in each file. `scoring` chooses among them and combines their results.

    mode       tokens and categories                numbers
    robust     robust_tokens                        robust_numbers
    textbook   multinomial, bernoulli, complement   gaussian
    weighted   robust mode's, combined by `weighted`, learnt by `descent` and guarded by `runs`
               `tenant` has what a tenant's own counts add
    adaptive   weighted and robust mode's, mixed by `adaptive`

`parameters` holds what is tuned, and `tuning` takes a step. A feature's formula writes its log
likelihood l_c, up to a constant, to `work.per_class[EVIDENCE]`. It returns how many known values it
used, and 0 if the feature says nothing. The docstrings use these symbols:

    c, K       a class index, and the number of classes
    π_c        the prior
    n_cw, x_w  the count of token w in class c, and in the row
    t_c        the class's total of tokens in the field
    n_c, S_c   for a number, the class's rows and their sum of squared deviations from mean_c
    M          a number's mean over all classes
    V          a number's variance over all classes, or the number of a field's distinct tokens
"""
