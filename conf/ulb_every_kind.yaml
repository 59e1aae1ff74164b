# Every kind of model with its defaults, on the ULB payments. Needs the `neural` extra.
name: ulb_every_kind
input:
  path: data/ulb_creditcard.parquet
  profile: ulb
models:
  xgboost: {kind: xgboost}
  lightgbm: {kind: lightgbm}
  random_forest: {kind: random_forest}
  gradient_boosting: {kind: gradient_boosting}
  decision_tree: {kind: decision_tree}
  bagging: {kind: bagging}
  adaboost: {kind: adaboost}
  logistic_regression: {kind: logistic_regression}
  linear_discriminant: {kind: linear_discriminant}
  linear_svm: {kind: linear_svm}
  rbf_svm: {kind: rbf_svm}
  naive_bayes: {kind: naive_bayes}
  bayesian_network: {kind: bayesian_network}
  mlp: {kind: mlp}
  rules: {kind: rules}
  isolation_forest: {kind: isolation_forest}
  kmeans_distance: {kind: kmeans_distance}
  regression_residual: {kind: regression_residual}
  pca_error: {kind: pca_error}
  autoencoder_error: {kind: autoencoder_error}
  own_rules:
    kind: rules
    params:
      conditions: {large: Amount > 1000, probe: Amount <= 1}
  hard_vote: {kind: hard_vote, members: [xgboost, random_forest, logistic_regression]}
  soft_vote: {kind: soft_vote, members: [xgboost, random_forest, logistic_regression]}
  with_detectors: {kind: xgboost, detectors: [isolation_forest, pca_error]}
output:
  path: out/ulb_every_kind
