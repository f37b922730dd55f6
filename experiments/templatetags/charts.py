from django import template

from experiments.views import plotly

register = template.Library()
register.simple_tag(plotly.address, name="plotly_address")
