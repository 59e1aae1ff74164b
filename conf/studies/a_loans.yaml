# Study A: Bekhet and others (2025), on Kaggle's bank loans. The profile keeps the data's two
# artefacts from the models. To see what they are worth: --set input.profile=null
name: study_a
input:
  path: data/bank_loan_labelled.csv
  profile: bank_loan
columns:
  label: Credit Default
split:
  test: 0.3
models:
  tree:
    kind: decision_tree
    steps: &preparation
      - {kind: zscore_outliers, params: {threshold: 4}}
      - {kind: knn_impute}
      - {kind: svm_outliers}
      - {kind: oversample, params: {ratio: 0.7}}
      - {kind: undersample}
  forest: {kind: random_forest, steps: *preparation}
  network: {kind: mlp, steps: *preparation}
  bayesian_network: {kind: bayesian_network, steps: *preparation}
  boosting: {kind: gradient_boosting, steps: *preparation}
  pca_boosting:
    kind: gradient_boosting
    steps:
      - {kind: zscore_outliers, params: {threshold: 4}}
      - {kind: knn_impute}
      - {kind: svm_outliers}
      - {kind: oversample, params: {ratio: 0.7}}
      - {kind: undersample}
      - {kind: pca}
  autoencoder_boosting:
    kind: gradient_boosting
    steps:
      - {kind: zscore_outliers, params: {threshold: 4}}
      - {kind: knn_impute}
      - {kind: svm_outliers}
      - {kind: oversample, params: {ratio: 0.7}}
      - {kind: undersample}
      - {kind: autoencoder, params: {epochs: 100}}
  vote: {kind: soft_vote, members: [tree, network]}
  xgboost: {kind: xgboost}
output:
  path: out/study_a
