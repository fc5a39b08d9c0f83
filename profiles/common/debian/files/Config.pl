
# Stage 0: modules and scripts are installed where Arch's perl puts them.
{
	my $series = sprintf('%vd', $^V) =~ s/\.\d+$//r;
	my %values = (ld => 'cc', siteprefix => '/usr', siteprefixexp => '/usr');
	for my $kind ('site', 'vendor') {
		my %folders = (
			lib => "/usr/share/perl5/${kind}_perl",
			arch => "/usr/lib/perl5/$series/${kind}_perl",
			bin => '/usr/bin',
			script => "/usr/bin/${kind}_perl",
			man1dir => '/usr/share/man/man1',
			man3dir => '/usr/share/man/man3',
		);
		@values{"$kind$_", "$kind${_}exp", "install$kind$_"} = ($folders{$_}) x 3 for keys %folders;
	}
	$Config_SH_expanded =~ s/^$_='.*'$/$_='$values{$_}'/m for keys %values;
}
1;
