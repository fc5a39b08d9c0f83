#!/bin/bash
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

cat >probe.pl <<'END'
use Config;
use Digest::MD5 'md5_hex';
use POSIX ();

print "== what it says of itself\n";
print "$_\n" for $^X, $^O, $], (POSIX::uname())[4], @INC, map({ "$_ $INC{$_}" } sort keys %INC), Config::config_sh();
print "== the order of hashes\n";
print join(' ', keys %{ +{ map { $_ => 1 } 'a' .. 'z', 'x' x 40 } }), "\n";
print "== the arithmetic\n";
my @numbers = map { $_ * 0.000331 } 1 .. 3000;
for my $name (qw(expm1 log2 log10 log1p tan asin acos atan sinh cosh tanh asinh atanh)) {
	print "$name ", md5_hex(pack 'd*', map { POSIX->can($name)->($_) } @numbers), "\n";
}
print md5_hex(pack 'd*', map { exp, log, sin, cos, $_**1.37, atan2($_, 3), $_ * 3.3 + .7 } @numbers), "\n";
END
PERL_HASH_SEED=1 PERL_PERTURB_KEYS=0 perl probe.pl
echo "== C's types"
perl -MPOSIX -le 'print for CHAR_MIN, LDBL_DIG'
