# Kaldi's i-vector chain on two cores, from WAV files to scores. It follows the SRE recipes, less
# their full-covariance UBM, which would only cost Kaldi time here.
set -euo pipefail
both() { "$@" 0 & "$@" 1; wait $!; }

features() {
    compute-mfcc-feats --sample-frequency=$RATE --use-energy=true scp:$1.$2.scp ark:$1.$2.mfcc
    compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 ark:$1.$2.mfcc ark:$1.$2.vad
    add-deltas ark:$1.$2.mfcc ark:- | select-voiced-frames ark:- ark,s,cs:$1.$2.vad ark:$1.$2.feats
}
select_gaussians() { gmm-gselect --n=30 ubm ark:train.$1.feats ark:best.$1; }
accumulate_ubm() { gmm-global-acc-stats --gselect=ark,s,cs:best.$1 ubm ark:train.$1.feats sums.$1; }
posteriors() { gmm-global-get-post --n=20 --min-post=0.025 ubm ark:$1.$2.feats ark:$1.$2.post; }

both features train
both features eval
gmm-global-init-from-feats --num-threads=2 --num-gauss=512 --num-gauss-init=256 --num-iters=10 \
    --num-frames=51200 "ark:cat train.?.feats|" ubm
both select_gaussians
for _ in $(seq "$ITERATIONS"); do
    both accumulate_ubm
    gmm-global-est --remove-low-count-gaussians=false ubm "gmm-global-sum-accs - sums.0 sums.1|" ubm
done
both posteriors train
both posteriors eval

gmm-global-to-fgmm ubm full
ivector-extractor-init --ivector-dim=400 --use-weights=false full extractor
for _ in $(seq "$ITERATIONS"); do
    ivector-extractor-acc-stats --num-threads=2 --update-variances=false --compute-auxf=false \
        extractor "ark,s,cs:cat train.?.feats|" "ark,s,cs:cat train.?.post|" sums
    ivector-extractor-est --num-threads=2 extractor sums extractor
done
ivector-extract --num-threads=2 --compute-objf-change=false extractor \
    "ark:cat train.?.feats eval.?.feats|" "ark:cat train.?.post eval.?.post|" ark:- |
    ivector-normalize-length ark:- ark,scp:vectors,vectors.scp
grep -F -w -f <(cut -d' ' -f1 utt2spk) vectors.scp > train.scp
ivector-compute-lda --dim=40 --total-covariance-factor=0.1 scp:train.scp ark:utt2spk lda
ivector-transform lda ark:vectors ark:- | ivector-normalize-length ark:- ark:projected
ivector-compute-plda ark:spk2utt ark:projected plda
ivector-mean ark:models ark:projected ark:enrolled ark:counts
ivector-plda-scoring --num-utts=ark:counts plda ark:enrolled ark:projected \
    "cut -d' ' -f1,2 trials|" scores
