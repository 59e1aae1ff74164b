# Every kind of model with its defaults, on Lending Club loans. Needs the `neural` extra.
name: lending_club_every_kind
input:
  path: data/lending_club_2007_2011.csv.gz
  profile: lending_club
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
      conditions: {long_and_weak: term = 60 AND grade >= 4, many_inquiries: inq_last_6mths >= 4}
  hard_vote: {kind: hard_vote, members: [xgboost, random_forest, logistic_regression]}
  soft_vote: {kind: soft_vote, members: [xgboost, random_forest, logistic_regression]}
  with_detectors: {kind: xgboost, detectors: [isolation_forest, pca_error]}
output:
  path: out/lending_club_every_kind
