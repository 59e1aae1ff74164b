# XGBoost on principal components, beside XGBoost on the columns themselves, on the ULB payments.
# A projection adds no information about the label, so expect it to tie or lose.
name: ulb_pca
input:
  path: data/ulb_creditcard.parquet
  profile: ulb
models:
  pca_xgboost:
    kind: xgboost
    steps:
      - {kind: pca, params: {variance: 0.9}}
  xgboost: {kind: xgboost}
output:
  path: out/ulb_pca
