# usage: perl -IFOLDER -MPkgferryTwin=HOST,MACHINE,ARCHNAME
# Gives a twin perl the target's search path, and with it the target's Config. The disguise loads the twin of each
# compiled module.
package PkgferryTwin;

# The disguise sees this, and hands the call to the target's perl.
sub cannot_use {
	open my $file, '<', "/run/pkgferry/twin-kit/cannot/$_[0]";
	die "the twin of perl cannot use $_[0]\n";
}

# These answer for the host's char, long double and floating-point unit, or show the bits of a NaN.
my %host_names = (
	POSIX => qr/^(?:CHAR_M|LDBL_|FE_|FP_ILOGB)|^(?:ilogb|strtold|fe[gs]etround|fmin|fmax|copysign|signbit|getpayload|issignaling)$/,
	Storable => qr/^[mp]store$/,
);

sub disown {
	my ($module) = @_;
	my $pattern = delete $host_names{$module} or return;
	for my $name (grep { /$pattern/ } keys %{"${module}::"}) {
		my $refuse = sub { cannot_use("${module}::$name") };
		undef *{"${module}::$name"};
		*{"${module}::$name"} = $name =~ /^[A-Z]/ ? sub () { &$refuse } : $refuse;
	}
}

sub check_template {
	cannot_use('a long double') if defined $_[0] && $_[0] =~ tr/D//;
}

# An object may turn out to be a NaN, and so may the text 1.#IND.
sub check_numbers {
	return unless defined $_[0] && $_[0] =~ tr/dfF//;
	my (undef, @numbers) = @_;
	cannot_use('the bits of a NaN') if grep { ref || defined && /nan|#ind/i } @numbers;
}

sub import {
	my (undef, $host, $machine, $archname) = @_;
	my $own = delete $INC{'PkgferryTwin.pm'};
	my $version = sprintf '%vd', $^V;
	local $!;

	@INC = grep { "$_/PkgferryTwin.pm" ne $own } @INC;
	for my $folder (@INC) {
		$folder =~ s{^/usr(?:/local)?/lib/\K$host-}{$machine-};
		# The target's perl would have added these.
		cannot_use("the folder $archname") if -d "$folder/$archname" || -d "$folder/$version/$archname";
	}
	*CORE::GLOBAL::syscall = sub { cannot_use('system calls by their numbers') };
	*CORE::GLOBAL::pack = sub ($@) { &check_template; &check_numbers; goto &CORE::pack };
	*CORE::GLOBAL::unpack = sub ($_) { &check_template; goto &CORE::unpack };
	# Whoever names these has them compiled again, which the disguise sees.
	delete @CORE::{'pack', 'unpack'};
	${^HOOK}{require__after} = sub { disown(substr $_[0], 0, -length '.pm') };
}

1;
