# usage: perl -IFOLDER -MPkgferryTwin=HOST,MACHINE,ARCHNAME
# Gives a twin perl the target's search path, and with it the target's Config. The disguise loads the twin of each
# compiled module.
package PkgferryTwin;

# The disguise sees this, and hands the call to the target's perl.
sub cannot_use {
	open my $file, '<', "/run/pkgferry/twin-kit/cannot/$_[0]";
	die "the twin of perl cannot use $_[0]\n";
}

# These answer for the host's char, long double and floating-point unit.
sub disown_posix {
	for my $name (grep { /^(?:CHAR_M|LDBL_|FE_|FP_ILOGB|ilogb$|strtold$|fe[gs]etround$)/ } keys %POSIX::) {
		my $refuse = sub { cannot_use("POSIX::$name") };
		delete $POSIX::{$name};
		*{"POSIX::$name"} = $name =~ /^[A-Z]/ ? sub () { &$refuse } : $refuse;
	}
}

sub check_template {
	cannot_use('a long double') if defined $_[0] && $_[0] =~ tr/D//;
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
	*CORE::GLOBAL::pack = sub ($@) { &check_template; goto &CORE::pack };
	*CORE::GLOBAL::unpack = sub ($_) { &check_template; goto &CORE::unpack };
	my $has_posix;
	${^HOOK}{require__after} = sub { disown_posix() if $_[0] eq 'POSIX.pm' && !$has_posix++ };
}

1;
