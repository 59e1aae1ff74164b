# Study D: Baker, Mahmood and Shaker (2022), on the ULB payments, split 80/20 at random with three
# folds. The grid makes 8 models x 2 x 4 = 64, named like vote/plain/pca. SMOTE runs first.
name: study_d
input:
  path: data/ulb_creditcard.parquet
  profile: ulb
columns:
  time: null
  exclude: [Time]
split:
  cross_validation: stratified
  folds: 3
models:
  bagging: {kind: bagging, params: {n_estimators: 10}}
  tree: {kind: decision_tree}
  forest: {kind: random_forest, params: {n_estimators: 50}}
  adaboost: {kind: adaboost, params: {n_estimators: 50}}
  bayes: {kind: naive_bayes}
  logistic: {kind: logistic_regression, params: {C: 1}}
  svm: {kind: rbf_svm, params: {n_components: 40, max_iter: 20, rare_weight: 1}}
  vote: {kind: hard_vote}
grid:
  - plain: [{kind: scale, params: {clip: null}}]
    smote: [{kind: scale, params: {clip: null}}, {kind: smote}]
  - none: []
    pca: [{kind: pca, params: {variance: 0.9}}]
    lda: [{kind: lda}]
    autoencoder: [{kind: conv_autoencoder, params: {epochs: 10}}]
output:
  path: out/study_d
