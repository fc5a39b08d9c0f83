# shellcheck shell=bash
append_path /usr/bin/site_perl
append_path /usr/bin/vendor_perl
