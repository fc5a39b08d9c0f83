# usage: perl -IFOLDER -MPkgferryTwin=HOST,MACHINE,ARCHNAME
# Gives a twin perl the target's search path, and with it the target's Config. The disguise loads the twin of each
# compiled module.
package PkgferryTwin;

# The disguise sees this, and hands the call to the target's perl.
sub cannot_use {
	open my $file, '<', "/run/pkgferry/twin-kit/cannot/$_[0]";
	die "the twin of perl cannot use $_[0]\n";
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
}

1;
