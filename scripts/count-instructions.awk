# Prints how many instructions a MIR file holds, bundle headers included.
/^[^ \t#]/ { in_body = /^body:/; next }
in_body && NF && $1 !~ /^(bb\.[0-9]|successors:|liveins:|[;#}])/ { count++ }
END { print count + 0 }
