# shellcheck shell=sh
case :$PATH: in
*:/opt/wcrt/bin:*) ;;
*) export PATH="/opt/wcrt/bin:$PATH" ;;
esac
